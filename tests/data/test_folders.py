"""Which files of a folder are the data, and the formats that come as many files."""

import gzip
import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from scipy.io import mmwrite

from pythae_bf.errors import DataError

from .helpers import load, warned

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(5, (12, 5))
GENES = [f"g{j}" for j in range(5)]
TABLE = pd.DataFrame(RNG.normal(size=(40, 3)).round(2), columns=[*"abc"])


def put(folder, name, content):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content.astype(np.uint8)).save(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def pictures(folder, pattern, count):
    for i in range(count):
        put(folder, pattern.format(i), RNG.integers(255, size=(4, 4)))


def matrix(folder, pattern, counts=COUNTS, genes=None):
    mmwrite(stream := io.BytesIO(), sparse.coo_matrix(counts.T))
    put(folder, pattern.format("matrix") + ".mtx.gz", gzip.compress(stream.getvalue()))
    put(folder, pattern.format("barcodes") + ".tsv", "\n".join(f"c{i}" for i in range(len(counts))))
    put(folder, genes or pattern.format("features") + ".tsv", "\n".join(f"E\t{g}" for g in GENES))


@pytest.fixture(params=["folder", "zip"])
def given(request, tmp_path):
    """The folder to fill, and a function that reads it as it is or as an archive."""
    (folder := tmp_path / "data").mkdir()

    def read(**options):
        is_zip = request.param == "zip"
        return load(shutil.make_archive(folder, "zip", folder) if is_zip else folder, **options)

    return folder, read


def test_plots_do_not_hide_a_table_and_a_list_of_labels_does_not_hide_images(given):
    folder, read = given
    put(folder, "results.csv", TABLE.to_csv(index=False))
    pictures(folder, "plots/{}.png", 3)
    assert_allclose(read().values, TABLE)
    pictures(folder, "plots/{}.png", 25)
    with pytest.raises(DataError, match=r"both 25 images and 'results.csv'"):
        read()
    assert (len(read(key="*.png")), len(read(key="results.csv"))) == (25, 40)
    put(folder, "results.csv", "file,x\n" + "".join(f"{i}.png,1\n" for i in range(25)))
    assert read().kind == "image"


def test_the_output_of_space_ranger_is_its_filtered_matrix(given):
    folder, read = given
    matrix(folder, "filtered_feature_bc_matrix/{}")
    matrix(folder, "raw_feature_bc_matrix/{}", np.vstack([COUNTS, COUNTS]))
    pictures(folder, "spatial/{}.png", 12)
    assert_array_equal(read().values, COUNTS)
    assert len(read(key="raw_feature_bc_matrix")) == 24


def test_the_files_of_geo_find_their_genes(given):
    folder, read = given
    matrix(folder, "GSM11_{}_ctrl", genes="GSE5_genes.tsv")
    matrix(folder, "GSM12_{}_stim", COUNTS[:9], genes="GSE5_genes.tsv")
    with pytest.raises(DataError, match="several matrices"):
        read()
    data = read(key="GSM12_matrix_stim.mtx.gz")
    assert (data.features, data.ids[-1]) == (tuple(GENES), "c8")


def test_each_channel_of_a_geo_series_keeps_its_annotations(tmp_path):
    lines = [
        "!Series_title\tx",
        "!Sample_characteristics_ch1\tarm: a\tarm: a\tarm: b\tarm: b",
        "!Sample_characteristics_ch2\tarm: x\tarm: y\tarm: x\tarm: y",
        "!series_matrix_table_begin\nID_REF\tA\tB\tC\tD\np\t1\t2\t3\t5\nq\t4\t2\t1\t1",
        "!series_matrix_table_end",
    ]
    put(tmp_path, "g.txt", "\n".join(lines))
    expected = {"arm": [*"aabb"], "arm (ch2)": [*"xyxy"]}
    assert load(tmp_path / "g.txt").annotations.to_dict("list") == expected


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ("images/{}.png", "masks/{}.png", 4),
        ("cell{}.png", "cell{}_mask.png", 4),
        ("no_mask/{}.png", "mask/{}.png", 8),
        ("cats/{}.png", "dogs/{}.png", 8),
    ],
)
def test_masks_are_left_out_and_classes_are_not(tmp_path, first, second, count):
    pictures(tmp_path, first, 4), pictures(tmp_path, second, 4)
    data = load(tmp_path)
    assert (len(data), warned(data, "masks")) == (count, count == 4)


def test_white_shapes_on_a_transparent_ground_stay_visible(tmp_path):
    shapes = np.eye(4)[:, None, :] * np.ones((4, 4, 4))
    for i, shape in enumerate(shapes):
        put(tmp_path, f"{i}.png", 255 * np.dstack([np.ones((4, 4, 3)), shape]))
    assert_array_equal(load(tmp_path).values[:, 0], shapes)
    assert warned(load(np.ones((5, 4, 4))), "all images are the same")


def test_spectra_in_a_file_each_are_put_on_one_axis(given):
    folder, read = given
    axis = np.arange(60.0, 20, -1)
    for i in range(4):
        own = axis + 0.5 * (i == 3)
        put(folder, f"{'ab'[i // 2]}/s{i}.txt", "".join(f"{x}\t{(i + 1) * x}\n" for x in own))
    data = read()
    assert_allclose(data.values, np.outer([1, 2, 3, 4], axis[:-1]))
    assert (data.features[0], data.annotations["class"].tolist()) == ("60", [*"aabb"])
    assert warned(data, "interpolated")
    put(folder, "b/s9.txt", "1\t2.5\n2\t3.5\n3\t1.5\n")
    with pytest.raises(DataError, match=r"s9\.txt and .* cover different ranges"):
        read()


def test_a_title_above_a_spectrum_is_no_header(tmp_path):
    put(
        tmp_path,
        "s.csv",
        "# Exported: today\n" + "".join(f"{90 - x},{x**2 / 7}\n" for x in range(30)),
    )
    assert len(load(tmp_path / "s.csv")) == 30


def test_the_folders_of_salmon_are_joined(tmp_path):
    for i, counts in enumerate(COUNTS):
        rows = "".join(f"{g}\t900\t0.5\t{n}\n" for g, n in zip(GENES, counts, strict=True))
        put(tmp_path, f"s{i}/quant.sf", f"Name\tLength\tTPM\tNumReads\n{rows}")
    data = load(tmp_path)
    assert_array_equal(data.values, COUNTS)
    assert data.ids[-1] == "s11" and data.annotations.empty


def test_volumes_are_compared_in_one_orientation_and_on_one_grid(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    volumes = RNG.integers(1, 99, (5, 2, 3, 4)).astype(np.int16)
    mirrored = np.array([[-1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
    for i, volume in enumerate(volumes):
        stored = (volume[::-1], mirrored) if i == 2 else (volume, np.eye(4))
        nibabel.Nifti1Image(*stored).to_filename(tmp_path / f"v{i}.nii.gz")
    assert_array_equal(load(tmp_path).values, volumes.reshape(5, -1))
    nibabel.Nifti1Image(np.moveaxis(volumes, 0, 3), 2 * np.eye(4)).to_filename(tmp_path / "w.nii")
    assert_array_equal(load(tmp_path / "w.nii").values, volumes.reshape(5, -1))
    with pytest.raises(DataError, match="Register and resample"):
        load(tmp_path)


def test_biom_is_read_in_both_versions(tmp_path):
    samples, stored = [f"s{i}" for i in range(12)], sparse.csr_matrix(COUNTS)
    with pytest.importorskip("h5py").File(tmp_path / "2.biom", "w") as file:
        file["observation/ids"], file["sample/ids"] = GENES, samples
        file["observation/metadata/taxonomy"] = [["k__B", f"p__{g}"] for g in GENES]
        file["sample/metadata/site"] = ["gut", "skin"] * 6
        for part in "data", "indices", "indptr":
            file[f"sample/matrix/{part}"] = getattr(stored, part)
    content = {
        "rows": [{"id": g, "metadata": {"taxonomy": ["k__B", f"p__{g}"]}} for g in GENES],
        "columns": [
            {"id": s, "metadata": {"site": ["gut", "skin"][i % 2]}} for i, s in enumerate(samples)
        ],
        "matrix_type": "sparse",
        "data": [[j, i, int(n)] for (i, j), n in np.ndenumerate(COUNTS)],
    }
    put(tmp_path, "1.biom", json.dumps(content))
    for data in load(tmp_path / "1.biom"), load(tmp_path / "2.biom"):
        assert_array_equal(data.values, COUNTS)
        assert (data.feature_labels["g1"], data.annotations["site"]["s1"]) == (
            "k__B; p__g1",
            "skin",
        )


@pytest.mark.parametrize("roles", [",,,class,meta", ",,,,"])
def test_oranges_headings_give_types_and_roles(tmp_path, roles):
    rows = TABLE.assign(kind=[0, 1] * 20, x=TABLE.a**2).to_csv(index=False, header=False)
    put(tmp_path, "o.csv", f"a,b,c,kind,x\nc,continuous,c,0 1,c\n{roles}\n{rows}")
    data = load(tmp_path / "o.csv")
    assert_allclose(data.values[:, :3], TABLE)
    assert [*data.annotations] == ["kind", "x"] * ("class" in roles)


@pytest.mark.parametrize(
    "note",
    [{"A42": "Draft"}, {"A42": "n =", "B42": 40}, {"C44": 2024}, {"Z1048576": "x"}, {"H42": 7}],
)
def test_a_note_under_a_sheets_table_is_no_row(tmp_path, note):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["id", *"abc"], *([f"p{i}", *row] for i, row in enumerate(TABLE.to_numpy()))]:
        book.active.append(row)
    for place, value in note.items():
        book.active[place] = value
    book.save(tmp_path / "t.xlsx")
    assert_allclose(load(tmp_path / "t.xlsx").values, TABLE)


def test_a_wordy_annotation_file_is_cut_at_its_commas(tmp_path):
    rows = "".join(f"p{i},treated for {i % 2 + 1} or 3 weeks\n" for i in range(40))
    put(tmp_path, "notes.csv", f"id,arm\n{rows}")
    data = load(TABLE.rename(index="p{}".format), annotation_file=str(tmp_path / "notes.csv"))
    assert data.annotations["arm"]["p1"] == "treated for 2 or 3 weeks"
