"""Images in folders, archives and arrays."""

import gzip
import itertools
import pickle
import shutil

import h5py
import numpy as np
import pytest
import torch
from PIL import Image

from pythae_bf.data import DataOptions, prepare_like
from pythae_bf.errors import DataError
from pythae_bf.io import limits
from tests.data.helpers import load, prepared, warned
from tests.wording import raises_with_flags

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 3, 6, 8), dtype=np.uint8)
SCALED = PIXELS / np.float32(255)


def everything(store):
    return store[np.arange(store.shape[0])]


@pytest.fixture
def folder(tmp_path):
    for k, pixels in enumerate(PIXELS):
        path = tmp_path / "pets" / ("cat" if k < 11 else "dog") / f"{k}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.transpose(1, 2, 0)).save(path)
    (tmp_path / "pets" / "cat" / "._0.png").write_text("left by macOS")
    return tmp_path / "pets"


@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
def test_files_are_read_in_natural_order_with_folders_as_classes(folder, tmp_path, archive):
    dataset = load(shutil.make_archive(tmp_path / "a", archive, folder) if archive else folder)
    np.testing.assert_array_equal(dataset.values, SCALED)
    assert dataset.ids[10] == "cat/10.png"
    assert dataset.annotations["class"].tolist() == ["cat"] * 11 + ["dog"]


def test_mixed_sizes_and_modes_come_out_alike(tmp_path):
    Image.new("L", (20, 20), 51).save(tmp_path / "1.png")
    Image.new("RGB", (40, 10), (255, 0, 0)).save(tmp_path / "2.bmp")
    Image.new("RGBA", (9, 30), (0, 0, 0, 0)).save(tmp_path / "3.png")
    Image.new("RGB", (12, 12), (0, 0, 255)).convert("P").save(tmp_path / "4.gif")
    Image.fromarray(np.full((16, 16), 13107, np.uint16)).save(tmp_path / "5.png")
    colours = [(0.2, 0.2, 0.2), (1, 0, 0), (1, 1, 1), (0, 0, 1), (0.2, 0.2, 0.2)]
    expected = np.broadcast_to(np.array(colours)[:, :, None, None], (5, 3, 8, 8))
    np.testing.assert_allclose(load(tmp_path, image_size=8).values, expected, atol=1e-6)
    assert load(tmp_path).shape == (3, 12, 12)


def test_a_photo_is_turned_as_the_camera_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn clockwise
    Image.fromarray(PIXELS[0, 0]).save(tmp_path / "1.png", exif=exif)
    np.testing.assert_array_equal(load(tmp_path).values[0, 0], np.rot90(SCALED[0, 0], -1))


@pytest.mark.parametrize("kind", ["folder", "array"])
def test_a_crop_takes_the_centre_and_a_resize_does_not_stretch(folder, kind):
    source = folder if kind == "folder" else PIXELS
    np.testing.assert_array_equal(load(source, crop=4).values, SCALED[..., 1:5, 2:6])
    np.testing.assert_allclose(load(source, image_size=6).values, SCALED[..., 1:7], atol=1e-6)
    grey = np.einsum("nchw,c->nhw", SCALED, [0.299, 0.587, 0.114])[:, None]
    np.testing.assert_allclose(load(source, channels=1).values, grey, atol=0.003)
    with pytest.raises(DataError, match="smaller than the crop"):
        load(source, crop=7)


@pytest.mark.parametrize("keep", [0, 90])
def test_a_broken_file_is_named(folder, keep):
    path = folder / "cat" / "7.png"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(DataError, match=r"cat/7\.png"):
        load(folder)


def test_files_of_other_kinds_are_pointed_out(folder):
    (folder / "cat" / "12.heic").touch()
    assert warned(load(folder), "12.heic")


def test_labels_in_a_file_are_matched_by_file_name(folder, tmp_path):
    rows = "".join(f"{k}.png,{k * k}\n" for k in reversed(range(12)))
    (tmp_path / "ages.csv").write_text("image,age\n" + rows)
    dataset = load(folder, annotation_file=str(tmp_path / "ages.csv"))
    assert dataset.annotations["age"].tolist() == [k * k for k in range(12)]


@pytest.mark.parametrize(
    "source",
    [PIXELS, PIXELS.transpose(0, 2, 3, 1), PIXELS.astype(int), SCALED, torch.tensor(SCALED)],
)
def test_arrays_in_either_channel_order_give_the_same_images(source):
    np.testing.assert_array_equal(prepared(source).rows.x, SCALED)


def test_black_and_white_stays_0_and_1():
    mask = PIXELS[:, 0] > 127
    np.testing.assert_array_equal(load(mask.astype(np.uint8)).values, mask[:, None])


def test_an_unclear_channel_order_is_refused_until_it_is_named():
    with pytest.raises(DataError, match="channel_order"):
        load(PIXELS[..., :3])
    assert load(PIXELS[..., :3], channel_order="first").shape == (3, 6, 3)


def test_floats_outside_0_to_1_are_mapped_onto_it_unless_scaling_is_off():
    signed = SCALED * 4 - 2
    found = prepared(signed, test_fraction=0)
    np.testing.assert_allclose(found.rows.flat(), SCALED.reshape(12, -1), atol=1e-6)
    np.testing.assert_allclose(
        found.schema.to_units(found.rows.flat()), signed.reshape(12, -1), atol=1e-6
    )
    np.testing.assert_array_equal(prepared(signed, standardize=False).rows.x, signed)


def test_pixels_that_are_not_finite_are_refused():
    with pytest.raises(DataError, match="NaN"):
        load(np.where(PIXELS == 9, np.nan, SCALED))


def test_new_images_get_the_models_crop_size_and_channels(folder):
    found = prepared(folder, crop=4, channels=1)
    again = prepare_like(PIXELS[:1], found.schema, DataOptions(test_fraction=0))
    np.testing.assert_allclose(again.rows.x, found.rows.x[:1], atol=0.003)
    with pytest.raises(DataError, match="takes images"):
        prepare_like(np.eye(3), found.schema, DataOptions())


def test_new_images_on_another_scale_get_a_warning():
    schema = prepared(PIXELS).schema
    assert warned(
        prepare_like(PIXELS.astype(float), schema, DataOptions()).dataset, "span a range of 255"
    )
    assert not prepare_like(SCALED, schema, DataOptions()).dataset.warnings


def test_flattened_images_are_taken_by_a_model_of_images():
    schema = prepared(PIXELS).schema
    again = prepare_like(PIXELS.reshape(12, -1), schema, DataOptions())
    np.testing.assert_array_equal(again.rows.x, SCALED)


@pytest.mark.parametrize("kind", ["npy", "npz", "h5", "folder"])
def test_a_set_too_large_for_memory_stays_on_disk(folder, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "IN_MEMORY_BYTES", 100)
    np.save(tmp_path / "npy", PIXELS)
    np.savez_compressed(tmp_path / "npz", PIXELS)
    with h5py.File(tmp_path / "h5.h5", "w") as file:
        file.create_dataset("images", data=PIXELS, chunks=(5, 1, 2, 2), compression="gzip")
    rows = prepared(folder if kind == "folder" else tmp_path / f"{kind}.{kind}").rows
    sent = pickle.dumps(rows.x)
    assert len(sent) < PIXELS.size / 2
    np.testing.assert_array_equal(pickle.loads(sent)[np.array([9, 2, 2])], SCALED[[9, 2, 2]])


def test_a_changed_folder_is_not_served_from_the_cache(folder, monkeypatch):
    monkeypatch.setattr(limits, "IN_MEMORY_BYTES", 100)
    load(folder)
    Image.new("RGB", (8, 6), "white").save(folder / "cat" / "0.png")
    assert everything(load(folder).values)[0].min() == 1


def test_a_large_torch_dataset_is_read_as_needed(monkeypatch):
    monkeypatch.setattr(limits, "IN_MEMORY_BYTES", 100)
    values = load(torch.utils.data.TensorDataset(torch.tensor(SCALED))).values
    assert not isinstance(values, np.ndarray)
    np.testing.assert_array_equal(everything(values), SCALED)


def test_a_limit_spares_the_other_files_from_being_decoded(folder):
    chosen = load(folder, limit=3).ids
    spoilt = next(p for p in folder.glob("cat/[0-9]*") if f"cat/{p.name}" not in chosen)
    spoilt.write_bytes(spoilt.read_bytes()[:90])
    numbers = [int(name[4:-4]) for name in chosen]
    np.testing.assert_array_equal(load(folder, limit=3).values, SCALED[numbers])


def write_idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))


def test_idx_files_bring_their_labels(tmp_path):
    for part, rows in (("train", slice(8)), ("t10k", slice(8, 12))):
        write_idx(tmp_path / f"{part}-images-idx3-ubyte.gz", PIXELS[rows, 0])
        write_idx(tmp_path / f"{part}-labels-idx1-ubyte.gz", np.arange(12)[rows] % 3)
    dataset = load(tmp_path)
    np.testing.assert_array_equal(dataset.values, SCALED[:, :1])
    assert dataset.annotations["label"].tolist() == [*"012"] * 4
    assert len(load(tmp_path, key="t10k")) == 4
    with pytest.raises(DataError, match="labels only"):
        load(tmp_path / "train-labels-idx1-ubyte.gz")


@pytest.mark.parametrize("layout", ["dsprites", "3dshapes"])
def test_a_full_grid_of_factors_can_be_sampled_even_under_a_limit(tmp_path, layout):
    classes = np.array([*itertools.product([0], range(3), range(2), range(2), range(2), range(2))])
    brightness = (classes @ [0, 16, 8, 4, 2, 1] + 2).astype(np.uint8)
    path = tmp_path / "set"
    if layout == "dsprites":
        images = np.broadcast_to(brightness[:, None, None], (48, 64, 64))
        with path.open("wb") as stream:
            np.savez(stream, imgs=images, latents_classes=classes, metadata=np.array({"a": 1}))
    else:
        with h5py.File(path, "w") as file:
            file["images"] = np.broadcast_to(brightness[:, None, None, None], (48, 64, 64, 3))
            file["labels"] = classes * 0.25 - 30
    rows = prepared(path, limit=10).rows
    assert rows.factors.names[-1] == ("y" if layout == "dsprites" else "orientation")
    rng = np.random.default_rng(0)
    drawn = rows.factors.sampler.sample_factors(30, rng)
    seen = rows.factors.sampler.observe(drawn, rng)
    assert seen.shape == (30, *rows.shape)
    for factors, x in ((drawn, seen), (rows.factors.values, rows.x)):
        np.testing.assert_allclose(x[:, 0, 5, 5] * 255, factors @ [16, 8, 4, 2, 1] + 2, rtol=1e-6)


def write_stack(path, planes, description=""):
    first, *others = map(Image.fromarray, planes)
    first.save(path, save_all=True, append_images=others, description=description)
    return path


def test_the_pages_of_a_lone_tiff_are_images_and_its_thumbnail_is_not(tmp_path):
    dataset = load(write_stack(tmp_path / "film.tif", [*PIXELS[:, 0], PIXELS[0, 0, :2]]))
    np.testing.assert_array_equal(dataset.values, SCALED[:, :1])
    assert dataset.ids[11] == "film.tif#12"


@pytest.mark.parametrize(
    ("planes", "description"),
    [
        (PIXELS, "ImageJ=1.54\nimages=36\nchannels=3\nframes=12"),
        (PIXELS, '<Pixels DimensionOrder="XYCZT" SizeC="3" SizeZ="1" SizeT="12">'),
        (PIXELS.swapaxes(0, 1), '<Pixels DimensionOrder="XYZCT" SizeC="3" SizeZ="12" SizeT="1">'),
    ],
)
def test_a_stack_s_description_says_which_pages_are_channels(tmp_path, planes, description):
    path = write_stack(tmp_path / "cells.tif", planes.reshape(-1, 6, 8), description)
    np.testing.assert_array_equal(load(path).values, SCALED)


def test_several_stacks_are_refused_until_their_pages_are_named(tmp_path):
    for k, planes in enumerate(PIXELS):
        write_stack(tmp_path / f"{k}.tif", planes[:2])
    with raises_with_flags(DataError, match=r"0\.tif: .* 2 pages.*data\.pages=channels"):
        load(tmp_path)
    np.testing.assert_array_equal(load(tmp_path, pages="channels").values, SCALED[:, :2])
    np.testing.assert_array_equal(load(tmp_path, pages=False).values, SCALED[:, :1])
    each = SCALED[:, :2].reshape(24, 1, 6, 8)
    np.testing.assert_array_equal(load(tmp_path, pages="images").values, each)
    write_stack(tmp_path / "12.tif", PIXELS[0])
    with raises_with_flags(DataError, match=r"12\.tif has 3"):
        load(tmp_path, pages="channels")


def test_16_bits_are_scaled_by_the_range_in_use_and_new_images_by_the_same(tmp_path):
    counts = 100 + 15 * PIXELS[:, 0].astype(np.uint16)
    found = prepared(write_stack(tmp_path / "dim.tif", counts))
    np.testing.assert_allclose(found.rows.flat(), SCALED[:, 0].reshape(12, -1), atol=1e-6)
    assert "mapped from the range" in found.steps[0]
    darker = write_stack(tmp_path / "darker.tif", np.full((2, 6, 8), 100 + 15 * 51, np.uint16))
    again = prepare_like(darker, found.schema, DataOptions(test_fraction=0))
    np.testing.assert_allclose(again.rows.flat(), 0.2, atol=1e-6)
    assert prepared(tmp_path / "dim.tif", stretch=False).rows.flat().max() < 0.06


@pytest.mark.parametrize("shape", [(1, 144), (144, 1), (1, 1, 144)])
def test_rows_with_one_long_axis_are_signals_unless_the_model_took_images(shape):
    signals = SCALED.reshape(12, *shape)
    np.testing.assert_array_equal(load(signals).values, SCALED.reshape(12, 144))
    schema = prepared(signals, signals=False, channel_order="first").schema
    again = prepare_like(signals, schema, DataOptions(channel_order="first"))
    assert again.rows.shape == (1, *shape)[-3:]


@pytest.mark.parametrize("change", [np.transpose, np.ravel, lambda a: np.where(a, a, np.nan)])
def test_factors_that_cannot_be_used_are_not_dropped_in_silence(change):
    factors = np.arange(2.0 * len(PIXELS)).reshape(-1, 2)
    np.savez("good.npz", images=PIXELS, factors=factors)
    np.savez("bad.npz", images=PIXELS, factors=change(factors))
    assert not warned(load("good.npz"), "not read as true factors")
    assert warned(load("bad.npz"), "not read as true factors")
