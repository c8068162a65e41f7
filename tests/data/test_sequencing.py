"""Matrices of genes: 10x, Matrix Market, loom, featureCounts, HTSeq, GCT and GEO."""

import gzip
import io
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import io as scipy_io
from scipy import sparse

from pythae_bf.data.sparse import SparseRows
from pythae_bf.errors import DataError
from pythae_bf.io import limits
from tests.data.helpers import load, warned
from tests.data.surveys import write

COUNTS = np.random.default_rng(0).poisson(3, (7, 5)) * (np.arange(35).reshape(7, 5) % 3 > 0)
GENES = ["TP53", "MYC", "7157", "ACTB", "XIST", "CD4", "MAX"]
SAMPLES = [f"s{k}" for k in range(5)]
ROWS = [[gene, *row] for gene, row in zip(GENES, COUNTS.tolist(), strict=True)]
COUNTERS = [[name, *[900] * 5] for name in ("__no_feature", "__ambiguous", "__too_low_aQual")]
TEXTS = {
    "featurecounts": [
        ["# Program:featureCounts v2.0.1"],
        ["Geneid", "Chr", "Start", "End", "Strand", "Length", *SAMPLES],
        *([r[0], "1;1", f"{k};90", "50;99", "+;+", 60 + k, *r[1:]] for k, r in enumerate(ROWS)),
    ],
    "htseq": [["", *SAMPLES], *ROWS, *COUNTERS],
    "gct": [
        ["#1.2"],
        [7, 5],
        ["Name", "Description", *SAMPLES],
        *([r[0], f"of {r[0]}", *r[1:]] for r in ROWS),
    ],
    "gct3": [
        ["#1.3"],
        [7, 5, 2, 2],
        ["id", "symbol", "size", *SAMPLES],
        ["dose", "na", "na", 1, 2, 4, 8, 16],
        ["arm", "na", "na", *"ababa"],
        *([r[0], "x", 60 + k, *r[1:]] for k, r in enumerate(ROWS)),
    ],
    "geo": [
        ["!Series_title", "Two\nlines"],
        ["!Sample_characteristics_ch1", *(f"arm: {arm}" for arm in "ababa")],
        ["!Sample_characteristics_ch1", *(f"dose: {2**k}" for k in range(5))],
        ["!series_matrix_table_begin"],
        ["ID_REF", *SAMPLES],
        *ROWS,
        ["!series_matrix_table_end"],
    ],
}


def assert_counts(dataset):
    assert (dataset.features, dataset.ids.tolist()) == (tuple(GENES), SAMPLES)
    assert_array_equal(np.asarray(dataset.values), COUNTS.T)


@pytest.mark.parametrize("form", ["tsv", "csv", "xlsx"])
@pytest.mark.parametrize("name", TEXTS)
def test_a_table_of_genes_becomes_samples_by_genes_with_the_flag_or_without(tmp_path, name, form):
    path = write(tmp_path / name, TEXTS[name], form)
    assert_counts(load(path))
    assert_counts(load(path, features_in_rows=True))


@pytest.mark.parametrize("name", ["gct3", "geo"])
def test_what_a_file_says_of_its_samples_becomes_annotations(tmp_path, name):
    annotations = load(write(tmp_path / name, TEXTS[name], "tsv")).annotations
    assert annotations.to_dict("list") == {"arm": [*"ababa"], "dose": [1, 2, 4, 8, 16]}


def test_a_separator_at_the_end_of_each_line_makes_no_sample(tmp_path):
    assert_counts(load(write(tmp_path / "g", [[*row, ""] for row in TEXTS["htseq"]], "tsv")))


def test_featurecounts_is_known_with_its_genes_as_the_index_and_peaks_are_not():
    frame = pd.DataFrame(TEXTS["featurecounts"][2:], columns=TEXTS["featurecounts"][1])
    assert_counts(load(frame.set_index("Geneid")))
    peaks = frame.rename(columns={"Geneid": "peak"}).assign(Start=1, End=2, Chr="chr1")
    assert load(peaks).features == ("Length", *SAMPLES)


def test_a_genes_description_is_its_label(tmp_path):
    assert load(write(tmp_path / "g", TEXTS["gct"], "tsv")).feature_labels["MYC"] == "of MYC"


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (TEXTS["gct"][:-1], "declares 7 rows of 5 samples, but has 6 rows"),
        (TEXTS["geo"][:-2], "cut short"),
        (TEXTS["geo"][:2], "cut short"),
        ([*TEXTS["geo"][:5], TEXTS["geo"][-1]], "holds no values"),
    ],
)
def test_a_text_that_lacks_rows_is_refused(tmp_path, rows, words):
    with pytest.raises(DataError, match=words):
        load(write(tmp_path / "t", rows, "tsv"))


def test_a_length_is_a_measurement_unless_the_features_are_in_rows():
    frame = pd.DataFrame(COUNTS, columns=SAMPLES)
    frame.insert(0, "Length", np.arange(7) ** 2)
    frame.insert(0, "GeneID", GENES)
    assert load(frame).features == ("Length", *SAMPLES)
    assert_counts(load(frame, features_in_rows=True))


def test_the_files_of_htseq_are_joined_by_gene(tmp_path):
    for j, sample in enumerate(SAMPLES, 1):
        lines = [f"{row[0]}\t{row[j]}\n" for row in ROWS + COUNTERS]
        (tmp_path / f"{sample}.counts.txt").write_text("".join(lines))
    assert_counts(load(tmp_path))
    (tmp_path / "s4.counts.txt").write_text("".join(lines[1:]))
    with pytest.raises(DataError, match="different genes"):
        load(tmp_path)


def test_files_of_htseq_whose_names_start_alike_keep_their_whole_names(tmp_path):
    names = ["rep.1.txt", "rep.2.txt", "rep.10.txt"]
    for j, name in enumerate(names, 1):
        (tmp_path / name).write_text("".join(f"{row[0]}\t{row[j]}\n" for row in ROWS + COUNTERS))
    assert list(load(tmp_path).ids) == names


WITH_ANTIBODY = sparse.csc_matrix(np.vstack([COUNTS, [5, 4, 3, 2, 1]]))
KINDS = [*["Gene Expression"] * 7, "Antibody Capture"]


def write_folder(path, prefix="", old=False):
    path.mkdir()
    scipy_io.mmwrite(stream := io.BytesIO(), WITH_ANTIBODY[: 8 - old])
    genes = [
        f"E{k}\t{gene}" + f"\t{KINDS[k]}" * (not old) for k, gene in enumerate([*GENES, "CD3"])
    ]
    files = {
        "matrix.mtx": stream.getvalue(),
        "genes.tsv" if old else "features.tsv": "\n".join(genes[: 8 - old]).encode(),
        "barcodes.tsv": "\n".join(SAMPLES).encode(),
    }
    for name, content in files.items():
        (path / f"{prefix}{name}{'' if old else '.gz'}").write_bytes(
            content if old else gzip.compress(content)
        )
    return path


def write_h5(path, old=False):
    matrix = WITH_ANTIBODY[: 8 - old]
    with h5py.File(path, "w") as file:
        group = file.create_group("hg19" if old else "matrix")
        for name in ("data", "indices", "indptr", "shape"):
            group[name] = getattr(matrix, name)
        group["barcodes"] = np.array(SAMPLES, "S")
        if old:
            group["gene_names"] = np.array(GENES, "S")
        else:
            group["features/name"], group["features/feature_type"] = [*GENES, "CD3"], KINDS
    return path


def write_loom(path):
    with h5py.File(path, "w") as file:
        file["matrix"], file["layers/spliced"] = COUNTS, 2 * COUNTS
        file["row_attrs/Gene"], file["col_attrs/CellID"] = GENES, SAMPLES
        file["col_attrs/arm"] = [*"ababa"]
    return path


SPARSE = {
    "folder": write_folder,
    "old folder": lambda path: write_folder(path, old=True),
    "from GEO": lambda path: write_folder(path, "GSM1_") / "GSM1_matrix.mtx.gz",
    "archive": lambda path: shutil.make_archive(path, "gztar", write_folder(path)),
    "h5": write_h5,
    "old h5": lambda path: write_h5(path, old=True),
    "loom": write_loom,
}


@pytest.mark.parametrize("name", SPARSE)
def test_cells_become_rows_and_stay_sparse(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "SPARSE_CELLS", 10)
    path = SPARSE[name](tmp_path / "cells")
    for dataset in load(path), load(path, features_in_rows=True):
        assert_counts(dataset)
        assert isinstance(dataset.values, SparseRows)


def test_a_key_chooses_other_features_or_another_layer(tmp_path):
    assert load(write_h5(tmp_path / "c.h5"), key="Antibody Capture").features == ("CD3",)
    dataset = load(write_loom(tmp_path / "c.loom"), key="spliced")
    assert_array_equal(dataset.values, 2 * COUNTS.T)
    assert dataset.annotations["arm"].tolist() == [*"ababa"]


def test_a_matrix_without_names_is_read_as_it_is_stored(tmp_path):
    scipy_io.mmwrite(tmp_path / "m.mtx", sparse.coo_matrix(COUNTS))
    assert warned(load(tmp_path / "m.mtx"), "--features-in-rows")
    assert_array_equal(load(tmp_path / "m.mtx").values, COUNTS)
    assert_array_equal(load(tmp_path / "m.mtx", features_in_rows=True).values, COUNTS.T)


@pytest.mark.parametrize("part", ["matrix.mtx", "genes.tsv", "barcodes.tsv"])
@pytest.mark.parametrize("lost", [4, 12])
def test_a_folder_with_a_cut_file_is_refused(tmp_path, part, lost):
    path = write_folder(tmp_path / "cells", old=True) / part
    path.write_bytes(path.read_bytes()[: -lost - 4 * (part == "genes.tsv")])
    with pytest.raises(DataError, match=r"cut short|are complete"):
        load(path.parent)


def test_an_index_outside_the_matrix_is_refused(tmp_path):
    with h5py.File(write_h5(tmp_path / "c.h5"), "r+") as file:
        file["matrix/indices"][0] = 10**6
    with pytest.raises(DataError, match="damaged"):
        load(tmp_path / "c.h5")
