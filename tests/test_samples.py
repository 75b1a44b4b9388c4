"""Users' data: every form gives the same inputs, and every fault a message."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image
from tflc.converter.errors import DataError, UsageError
from tflc.converter.ir import UNKNOWN, tensor_type
from tflc.converter.ir.types import FLOAT32, INT32, STRING, UINT8
from tflc.converter.runtime.samples import Pixels, Samples

X = np.arange(30, dtype=np.float32).reshape(5, 2, 3)
IDS = np.arange(5)
ONE = {"x": tensor_type(FLOAT32, (UNKNOWN, 2, 3))}
TWO = {**ONE, "ids": tensor_type(INT32, (UNKNOWN,))}


def drawn(data, inputs, signature="main", **pixels):
    feed = Samples(data, Pixels(**pixels)).feed(signature, inputs)
    first, again = list(feed), list(feed)
    np.testing.assert_equal(again, first)
    assert len(feed) == len(first)
    assert all(array.dtype == inputs[key].dtype.numpy for each in first for key, array in each.items())
    return first


def saved(path, save=np.savez, /, *arrays, **named):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        save(file, *arrays, **named)
    return path


def folder_of_samples(folder):
    for index in IDS:
        saved(folder / f"{index}.npz", x=X[index], ids=index)
    (folder / "._0.npz").write_text("left by macOS")
    (folder / "labels.txt").write_text("cat")
    return folder


FORMS = {
    "rows": lambda at: saved(at / "a.npz", x=X, ids=IDS),
    "whole inputs": lambda at: saved(at / "a.npz", x=X[:, None], ids=IDS[:, None]),
    "compressed, with labels": lambda at: saved(at / "A.NPZ", np.savez_compressed, x=X, ids=IDS, labels=IDS),
    "by columns, big-endian doubles": lambda at: saved(at / "a.npz", x=np.asfortranarray(X, ">f8"), ids=IDS),
    "by position": lambda at: str(saved(at / "a.npz", np.savez, X, IDS)),
    "by signature": lambda at: saved(at / "a.npz", **{"main/x": X, "other/x": -X, "ids": IDS}),
    "folder": folder_of_samples,
    "folder by signature": lambda at: (saved(at / "other/0.npz", y=X), folder_of_samples(at / "main"), at)[-1],
    "dict": lambda _: {"x": X, "ids": IDS},
    "generator": lambda _: ({"x": x, "ids": index} for index, x in enumerate(X)),
    "function of lists": lambda _: lambda: ([x[None], [index]] for index, x in enumerate(X)),
    "pairs": lambda _: [("other", {"y": 1.0}), *(("main", {"x": x, "ids": index}) for index, x in enumerate(X))],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_inputs(form, tmp_path):
    np.testing.assert_equal(drawn(FORMS[form](tmp_path), TWO), [{"x": X[[i]], "ids": IDS[[i]]} for i in IDS])


def test_a_generator_may_reuse_its_buffer():
    def samples():
        buffer = np.empty_like(X[0])
        for buffer[...] in X:
            yield buffer

    np.testing.assert_equal(np.concatenate([each["x"] for each in drawn(samples(), ONE)]), X)


def test_a_fixed_batch_is_filled(tmp_path):
    batches = drawn(saved(tmp_path / "x.npy", np.save, X), {"x": tensor_type(FLOAT32, (2, 2, 3))})
    np.testing.assert_equal([batch["x"] for batch in batches], [X[0:2], X[2:4], X[3:5]])


def test_one_whole_input_of_each_is_one_sample():
    inputs = {**ONE, "n": tensor_type(INT32, ())}
    np.testing.assert_equal(drawn({"x": X, "n": 3}, inputs), [{"x": X, "n": 3}])


def test_text():
    assert drawn(np.array(["é", "b"]), {"text": tensor_type(STRING, (1,))})[0]["text"].tolist() == ["é".encode()]


def test_files_are_listed(tmp_path):
    assert Samples(folder_of_samples(tmp_path)).files == [tmp_path / f"{index}.npz" for index in IDS]


def test_a_large_file_is_streamed(tmp_path):
    file = saved(tmp_path / "a.npz", np.savez_compressed, x=np.zeros((200, 2**15), np.float32))
    tracemalloc.start()
    count = sum(1 for _ in Samples(file).feed("main", {"x": tensor_type(FLOAT32, (1, 2**15))}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < 2**21) == (200, True)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-20])
    return path


FAULTS = {
    "has 'y', 'ids', but not 'x'": lambda at: saved(at / "a.npz", y=X, ids=IDS),
    "1 unnamed array, but": lambda at: saved(at / "a.npy", np.save, X),
    r"sample 0 of .* shape \[3, 2\], but the input 'x' is float32\[\?,2,3\]": lambda _: {
        "x": X.swapaxes(1, 2),
        "ids": IDS,
    },
    "holds uint8, but the input 'x' is float32": lambda _: {"x": X.astype(np.uint8), "ids": IDS},
    "holds float64, but the input 'ids' is int32": lambda _: {"x": X, "ids": IDS / 1},
    "sample 3 of .* NaN": lambda at: saved(at / "a.npz", x=np.where(X == 20, np.nan, X), ids=IDS),
    "sample 0 of .* infinity": lambda _: {"x": X.astype(float) * 1e300, "ids": IDS},
    "sample 1 of .* outside int32": lambda _: {"x": X, "ids": IDS << 31},
    r"'x' is \[5, 2, 3\], 'ids' is \[4, 1\]": lambda _: {"x": X, "ids": IDS[:4, None]},
    r"'x' is \[5, 2, 3\], 'ids' is \[4\]": lambda _: {"x": X, "ids": IDS[:4]},
    "a.npz' has no samples": lambda at: saved(at / "a.npz", x=X[:0], ids=IDS[:0]),
    "has no samples; put": lambda at: at,
    "the data has no samples": lambda _: iter([]),
    "no file or folder": lambda at: at / "missing.npz",
    "give an .npz": lambda at: saved(at / "a.csv"),
    "not a sound .npz": lambda at: cut_short(saved(at / "a.npz", x=X, ids=IDS)),
    "Python objects": lambda at: saved(at / "a.npz", x=X.astype(object), ids=IDS),
    "drawing sample 0 failed: ZeroDivisionError": lambda _: (1 / x for x in [0]),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(message, tmp_path):
    with pytest.raises(DataError, match=message):
        drawn(FAULTS[message](tmp_path), TWO)


def test_a_cut_npy_and_too_few_rows_are_refused(tmp_path):
    with pytest.raises(DataError, match="ends early"):
        drawn(cut_short(saved(tmp_path / "a.npy", np.save, X)), ONE)
    with pytest.raises(DataError, match="takes 8 at a time"):
        drawn(X, {"x": tensor_type(FLOAT32, (8, 2, 3))})


PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)


@pytest.fixture
def images(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "A.PNG")
    return tmp_path


def image_input(*shape, dtype=FLOAT32):
    return {"x": tensor_type(dtype, shape)}


def test_images_are_normalized_in_either_layout(images):
    pixels, expected = {"mean": (1, 2, 3), "scale": (2,)}, (PIXELS[None] - np.float32([1, 2, 3])) / 2
    np.testing.assert_equal(drawn(images, image_input(1, UNKNOWN, UNKNOWN, 3), **pixels)[0]["x"], expected)
    np.testing.assert_equal(drawn(images, image_input(1, 3, 6, 8), **pixels)[0]["x"], expected.transpose(0, 3, 1, 2))


def test_images_are_cropped_about_their_centre(images):
    np.testing.assert_equal(drawn(images, image_input(1, 6, 6, 3, dtype=UINT8))[0]["x"][0], PIXELS[:, 1:7])


def test_sixteen_bits_of_grey_are_not_clipped(tmp_path):
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    np.testing.assert_equal(drawn(tmp_path, image_input(1, 6, 8), scale=(1,))[0]["x"][0], PIXELS[..., 0])


@pytest.mark.parametrize("pixels", [{}, {"scale": (0,)}, {"mean": (1, 2)}])
def test_floats_from_images_need_a_sound_normalization(images, pixels):
    with pytest.raises(UsageError, match="--image-scale"):
        drawn(images, image_input(1, 6, 8, 3), **pixels)


def test_a_damaged_image_is_named(images):
    (images / "b.jpg").write_text("no image")
    with pytest.raises(DataError, match=r"b\.jpg"):
        drawn(images, image_input(1, 6, 8, 3), scale=(255,))
