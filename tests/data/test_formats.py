"""Tables that are not text: workbooks, arrays, AnnData and objects in memory."""

import gzip
import io
import tarfile

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pytest
import torch
from scipy import sparse

from pythae_bf.errors import DataError
from pythae_bf.io import limits
from tests.data.helpers import assert_table, load
from tests.wording import raises_with_flags

VALUES = np.array([[1.234, 0, 3], [2.125, 5, 0], [7.375, 0, 1], [4.875, 2, 2]])
NAMED = dict(zip("abc", VALUES.T, strict=True))
UNNAMED = dict(zip(["x1", "x2", "x3"], VALUES.T, strict=True))
FRAME = pd.DataFrame(NAMED)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(path)
    return path


def test_the_sheet_with_the_table_is_found_among_notes(tmp_path):
    table = [["Results"], [], [None, *"abc"], *([None, *row] for row in VALUES.tolist())]
    path = workbook(tmp_path / "b.xlsx", notes=[["Version", 2]], data=table)
    assert_table(load(path), NAMED)


def test_several_tables_need_a_choice_of_sheet(tmp_path):
    path = workbook(tmp_path / "b.xlsx", old=["abc", *(VALUES * 2)], new=["abc", *VALUES])
    with raises_with_flags(DataError, match=r"'old', 'new'.*--sheet"):
        load(path)
    assert_table(load(path, sheet="new"), NAMED)
    assert_table(load(path, sheet=2), NAMED)
    with raises_with_flags(DataError, match="Did you mean 'new'"):
        load(path, sheet="neww")


def test_typed_numbers_keep_their_value_beside_text_with_decimal_commas(tmp_path):
    path = workbook(tmp_path / "b.xlsx", data=["ab", [1.234, "0,5"], ["2,5", "1,5"], [3.125, 2]])
    assert_table(load(path), {"a": [1.234, 2.5, 3.125], "b": [0.5, 1.5, 2]})


def test_a_stray_word_in_a_sheet_is_reported_with_its_row(tmp_path):
    path = workbook(tmp_path / "b.xlsx", data=[[], "ab", [1, 2], [3, 5], ["x", 4]])
    with pytest.raises(DataError, match="row 5, column 'a'"):
        load(path)


def write_tar(path):
    content = FRAME.to_csv(index=False).encode()
    with tarfile.open(path, "w:gz") as archive:
        member = tarfile.TarInfo("../elsewhere/table.csv")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))


def write_zstd(path):
    with pyarrow.output_stream(str(path), compression="zstd") as stream:
        stream.write(FRAME.to_csv(index=False).encode())


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["data"], file["columns"] = VALUES, [*"abc"]


WRITERS = {
    "t.parquet": (FRAME.to_parquet, NAMED),
    "t.feather": (FRAME.to_feather, NAMED),
    "t.xlsx": (lambda path: FRAME.to_excel(path, index=False), NAMED),
    "t.tar.gz": (write_tar, NAMED),
    "t.csv.zst": (write_zstd, NAMED),
    "t.h5": (write_hdf5, NAMED),
    "t.h5ad": (lambda path: anndata.AnnData(FRAME.rename(index=str)).write_h5ad(path), NAMED),
    "t.npy": (lambda path: np.save(path, VALUES), UNNAMED),
    "by_column.npy": (lambda path: np.save(path, np.asfortranarray(VALUES)), UNNAMED),
    "records.npy": (lambda path: np.save(path, FRAME.to_records(index=False)), NAMED),
    "t.npz": (lambda path: np.savez(path, X=VALUES, feature_names=[*"abc"]), NAMED),
    "sparse.npz": (lambda path: sparse.save_npz(path, sparse.csr_matrix(VALUES)), UNNAMED),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, name):
    write, expected = WRITERS[name]
    write(tmp_path / name)
    assert_table(load(tmp_path / name), expected)


@pytest.mark.parametrize("name", WRITERS)
def test_half_a_file_is_refused_without_a_traceback(tmp_path, name):
    path = tmp_path / name
    WRITERS[name][0](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(DataError, match=name):
        load(path)


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_a_pickle_in_an_array_file_never_runs(tmp_path, save):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with (tmp_path / "t").open("wb") as stream:
        save(stream, np.array([[Trap(), 1]], dtype=object))
    with pytest.raises(DataError, match="pickled"):
        load(tmp_path / "t")
    assert not (tmp_path / "ran").exists()


def test_several_arrays_need_a_key_and_labels_come_along(tmp_path):
    np.savez(tmp_path / "t.npz", before=VALUES * 2, after=VALUES, kind=[0, 1, 1, 0])
    with raises_with_flags(DataError, match="--key"):
        load(tmp_path / "t.npz")
    dataset = load(tmp_path / "t.npz", key="after")
    assert_table(dataset, UNNAMED)
    assert dataset.annotations["kind"].tolist() == ["0", "1", "1", "0"]


@pytest.fixture
def cells():
    return anndata.AnnData(
        sparse.csr_matrix(VALUES),
        obs=pd.DataFrame({"type": [*"TTBB"], "depth": [3, 1, 4, 1]}, index=[*"wxyz"]),
        var=pd.DataFrame(index=[*"abc"]),
        layers={"counts": VALUES * 10},
    )


def test_a_sparse_h5ad_file_brings_its_names_and_annotations(cells, tmp_path):
    cells.write_h5ad(tmp_path / "c.h5ad")
    dataset = load(tmp_path / "c.h5ad", conditions="type")
    assert_table(dataset, NAMED)
    assert dataset.ids.tolist() == [*"wxyz"]
    assert dataset.conditions["type"].tolist() == [*"TTBB"]
    assert dataset.annotations["depth"].tolist() == [3, 1, 4, 1]
    assert_table(load(anndata.read_h5ad(tmp_path / "c.h5ad", backed="r")), NAMED)


def test_a_layer_is_chosen_by_key(cells):
    np.testing.assert_array_equal(load(cells, key="counts").values, VALUES * 10)


def test_a_sparse_matrix_past_the_limit_can_be_read_in_part(cells, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 10)
    with raises_with_flags(DataError, match="--top-features"):
        load(cells)
    assert load(cells, top_features=2).features == ("a", "b")


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return ({"data": row} for row in VALUES)


@pytest.mark.parametrize(
    "source",
    [
        VALUES,
        VALUES.tolist(),
        VALUES.astype(object),
        VALUES.astype(str),
        pd.DataFrame(VALUES),
        sparse.coo_array(VALUES),
        torch.tensor(VALUES, requires_grad=True),
        torch.utils.data.TensorDataset(torch.tensor(VALUES)),
        torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.tensor(VALUES)), 3),
        Stream(),
    ],
    ids=lambda source: type(source).__name__,
)
def test_objects_in_memory_give_the_same_table(source):
    assert_table(load(source), UNNAMED)


def test_a_torch_datasets_labels_become_annotations():
    dataset = torch.utils.data.TensorDataset(torch.tensor(VALUES), torch.tensor([7, 2, 2, 7]))
    assert load(dataset).annotations["label"].tolist() == ["7", "2", "2", "7"]


def test_every_kind_of_gap_in_memory_is_missing():
    frame = pd.DataFrame(
        {"a": pd.array([1, None, 3], "Int64"), "b": ["1,5", None, "2"], "c": [1.5, "n/a", 3]}
    )
    assert_table(load(frame), {"a": [1, np.nan, 3], "b": [1.5, np.nan, 2], "c": [1.5, np.nan, 3]})
    assert load(np.ma.masked_equal(VALUES, 5)).missing() == {"x2": 1}
    coded = np.where(VALUES == 5, -99.9, VALUES).astype(np.float32)
    assert load(coded, na_values=-99.9).missing() == {"x2": 1}


@pytest.mark.parametrize(
    "source", [np.arange(5), np.empty((0, 3)), FRAME[:0], [[1, 2], [3]], {1, 2}, VALUES * 1j]
)
def test_an_object_that_is_no_table_is_refused(source):
    with pytest.raises(DataError):
        load(source)


def test_only_a_whole_word_puts_a_vector_in_another_part_of_a_split(tmp_path):
    vectors = dict.fromkeys(["strain", "pretest", "pval_adj", "y_train"], VALUES[:, 0])
    others = dict.fromkeys(["y_test", "ytest", "testY", "val_y"], VALUES[:, 0])
    np.savez(tmp_path / "a.npz", x_train=VALUES, **vectors, **others)
    assert list(load(tmp_path / "a.npz").annotations) == list(vectors)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.npy", lambda path: np.save(path, VALUES)),
        ("a.npz", lambda path: np.savez(path, x=VALUES)),
        ("a.h5ad", lambda path: anndata.AnnData(VALUES).write_h5ad(path)),
        ("a.parquet", pd.DataFrame(NAMED).to_parquet),
        ("a.feather", pd.DataFrame(NAMED).to_feather),
    ],
)
def test_a_compressed_binary_file_is_to_be_unpacked_and_is_not_called_damaged(
    tmp_path, name, write
):
    write(tmp_path / name)
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress((tmp_path / name).read_bytes()))
    with pytest.raises(DataError, match=r"is compressed.*Unpack"):
        load(tmp_path / f"{name}.gz")
