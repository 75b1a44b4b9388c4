"""The checkpoint reader against TensorFlow's writer and reader, and on damaged files."""

import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from fuzzing.mutations import checkpoint_index, table_block, varint
from tflc.converter.errors import ModelError
from tflc.converter.formats.tensorflow.checkpoint import Checkpoint
from tflc.converter.formats.tensorflow.table import read_table
from tflc.schemas.tensorflow import message_class

WEIGHTS = np.arange(24, dtype=np.float32).reshape(4, 6)
WORDS = np.array([[b"", b"a\0"], [b"\xff" * 300, "é".encode()]], object)


@pytest.fixture
def prefix(tmp_path):
    return tmp_path / "model.v1"


def save(prefix, tensors, slices=None):
    names, values = zip(*(tensors.items() if isinstance(tensors, dict) else tensors), strict=True)
    tf.raw_ops.SaveV2(
        prefix=str(prefix), tensor_names=names, shape_and_slices=slices or [""] * len(names), tensors=values
    )


def save_slices(prefix, array, boxes, name="w"):
    """A box is a (start, length) or None, the whole axis, for each axis."""
    specs = [":".join("-" if span is None else "{},{}".format(*span) for span in box) for box in boxes]
    parts = [array[tuple(slice(None) if span is None else slice(span[0], sum(span)) for span in box)] for box in boxes]
    save(prefix, [(name, part) for part in parts], [" ".join([*map(str, array.shape), spec]) for spec in specs])


def index(prefix):
    return Path(f"{prefix}.index")


def shard(prefix):
    return Path(f"{prefix}.data-00000-of-00001")


def assert_same(actual, expected):
    expected = np.asarray(expected, object if isinstance(expected, bytes) else None)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tolist() == expected.tolist()


def assert_reads_as_tensorflow(prefix):
    ours, theirs = Checkpoint(prefix), tf.train.load_checkpoint(str(prefix))
    keys = ours.keys()
    assert keys == sorted(theirs.get_variable_to_shape_map())
    for key in keys:
        assert key in ours
        assert_same(ours.tensor(key).load(), theirs.get_tensor(key))


def block(entries):
    return table_block(entries.items())


def write_index(prefix, data_block, compression=0):
    index(prefix).write_bytes(checkpoint_index(data_block, compression))


def edit(prefix, key, **changes):
    """Replace fields of an entry, keeping the index's checksums right."""
    entries = read_table(index(prefix).read_bytes())
    kind = message_class("tensorflow.BundleEntryProto" if key else "tensorflow.BundleHeaderProto")
    message = kind.FromString(entries[key])
    for field in changes:
        message.ClearField(field)
    message.MergeFrom(kind(**changes))
    write_index(prefix, block(entries | {key: message.SerializeToString()}))


def dims(*sizes):
    return {"dim": [{"size": size} for size in sizes]}


def refusal(action, path):
    with pytest.raises(ModelError) as caught:
        action()
    assert str(path) in str(caught.value)
    return str(caught.value)


def test_every_type_and_shape(prefix):
    names = (
        "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64 complex64 complex128"
    )
    numbers = np.random.default_rng(0).uniform(0, 100, (3, 5)).round(1) * (np.arange(5) > 0)
    tensors = {
        f"{name}/{case}": np.asarray(array).astype(tf.as_dtype(name).as_numpy_dtype)
        for name in names.split()
        for case, array in {"matrix": numbers, "scalar": numbers[1, 1], "empty": numbers[:0]}.items()
    }
    save(prefix, tensors | {"wörter": WORDS, "word": b"one\0", "no words": tf.constant([], tf.string)})
    assert_reads_as_tensorflow(prefix)
    checkpoint = Checkpoint(prefix)
    assert all(checkpoint.tensor(key).load().flags.aligned for key in tensors)
    assert "" not in checkpoint


def test_index_of_several_blocks(prefix):
    save(prefix, {f"{i:04}" + "x" * 1000: np.int32(i) for i in range(600)})
    assert index(prefix).stat().st_size > 2 * 256 * 1024
    assert_reads_as_tensorflow(prefix)


def test_max_shard_size_policy(prefix):
    rng = np.random.default_rng(0)
    root = tf.train.Checkpoint(blocks=tf.Variable(rng.normal(size=(2, 32, 64))), row=tf.Variable(rng.normal(size=2048)))
    # With shards of a few hundred bytes, TensorFlow's policy never finishes.
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=4096)
    root.write(str(prefix), tf.train.CheckpointOptions(experimental_sharding_callback=policy))
    assert len(list(prefix.parent.glob("*.data-*"))) > 10
    assert_reads_as_tensorflow(prefix)


@pytest.mark.parametrize("axis", [0, 1])
def test_partitioned_variables(prefix, axis):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        partitioner = v1.fixed_size_partitioner(3, axis)
        v1.get_variable("table", (400, 7), initializer=v1.random_normal_initializer(seed=0), partitioner=partitioner)
        session.run(v1.global_variables_initializer())
        v1.train.Saver(sharded=True).save(session, str(prefix), write_meta_graph=False)
    assert_reads_as_tensorflow(prefix)


@pytest.mark.parametrize(
    ("array", "boxes"),
    [
        (WEIGHTS, [[(0, 1), None], [(1, 3), (0, 2)], [(1, 2), (2, 4)], [(3, 1), (2, 4)]]),
        (WORDS, [[None, (0, 1)], [None, (1, 1)]]),
        (np.arange(20000), [[(0, 63)], [(63, 1)], [(64, 8127)], [(8191, 1)], [(8192, 11808)]]),
    ],
)
@pytest.mark.parametrize("name", ["w", "a\0b\udcff"])
def test_slices(prefix, array, boxes, name):
    save_slices(prefix, array, boxes, name.encode(errors="surrogateescape"))
    checkpoint = Checkpoint(prefix)
    assert checkpoint.keys() == [name]
    assert_same(checkpoint.tensor(name).load(), array)


@pytest.mark.parametrize("rows", [[(0, 3)], [(0, 3), (2, 2)], [(0, 2), (1, 2)]])
def test_slices_must_cover_exactly(prefix, rows):
    save_slices(prefix, WEIGHTS, [[span, None] for span in rows])
    assert "overlap or leave a gap" in refusal(lambda: Checkpoint(prefix).tensor("w"), index(prefix))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"shape": dims(3, 6)}, "outside"),
        ({"shape": dims(24)}, "wrong rank"),
        ({"shape": dims(4, 5)}, "wrong type or shape"),
        ({"dtype": "DT_INT32"}, "wrong type or shape"),
        ({"slices": [{"extent": [{"length": 4}, {}]}]}, "missing"),
    ],
)
def test_slices_must_agree_with_their_tensor(prefix, changes, cause):
    save_slices(prefix, WEIGHTS, [[(0, 2), None], [(2, 2), None]])
    edit(prefix, b"w", **changes)
    assert cause in refusal(lambda: Checkpoint(prefix).tensor("w"), index(prefix))


def test_load_makes_one_copy_and_keeps_no_file_open(prefix):
    save(prefix, {"w": np.ones(1 << 20, np.float32), "other": np.ones(1 << 20, np.float32)})
    open_files = len(os.listdir("/dev/fd"))
    constant = Checkpoint(prefix).tensor("w")
    tracemalloc.start()
    array = constant.load()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert array.nbytes <= peak < 1.1 * array.nbytes
    assert len(os.listdir("/dev/fd")) <= open_files


@pytest.mark.parametrize(
    ("key", "changes", "cause"),
    [
        (b"w", {"size": 95}, "declares 95 bytes"),
        (b"w", {"shape": dims(1 << 40)}, "declares 96 bytes"),
        (b"w", {"shape": dims(1 << 40), "dtype": "DT_STRING"}, "declares 96 bytes"),
        (b"w", {"shape": dims(1 << 40), "size": 4 << 40}, "cut short"),
        (b"w", {"shape": dims(-4, -6)}, "impossible shape"),
        (b"w", {"shape": dims(0, 1 << 62), "size": 0}, "impossible shape"),
        (b"w", {"offset": -1}, "no shard"),
        (b"w", {"shard_id": 1}, "no shard"),
        (b"w", {"dtype": "DT_VARIANT"}, "type variant"),
        (b"w", {"dtype": 99}, "99"),
        (b"", {"endianness": "BIG"}, "big-endian"),
        (b"", {"version": {"producer": 2, "min_consumer": 2}}, "version 2"),
    ],
)
def test_wrong_declarations_are_refused_before_loading(prefix, key, changes, cause):
    save(prefix, {"w": WEIGHTS})
    edit(prefix, key, **changes)
    assert cause in refusal(lambda: Checkpoint(prefix).tensor("w"), prefix)


@pytest.mark.parametrize("file", [index, shard])
@pytest.mark.parametrize(
    ("contents", "cause"),
    [(None, "cannot read"), (b"", "damaged"), (b"version https://git-lfs.github.com/spec/v1\n" * 3, "LFS")],
)
def test_absent_data(prefix, file, contents, cause):
    save(prefix, {"w": WEIGHTS})
    file(prefix).unlink()
    if contents is not None:
        file(prefix).write_bytes(contents)
    assert cause in refusal(lambda: Checkpoint(prefix).tensor("w"), file(prefix))


def test_missing_key(prefix):
    save(prefix, {"w": WEIGHTS})
    assert "no tensor 'v'" in refusal(lambda: Checkpoint(prefix).tensor("v"), index(prefix))


def test_shard_cut_short_after_opening(prefix):
    save(prefix, {"w": WEIGHTS})
    constant = Checkpoint(prefix).tensor("w")
    os.truncate(shard(prefix), 50)
    assert "cut short" in refusal(constant.load, shard(prefix))


@pytest.mark.parametrize("array", [WEIGHTS, WORDS])
@pytest.mark.parametrize("file", [index, shard])
def test_no_changed_byte_gives_wrong_data(prefix, array, file):
    save(prefix, {"w": array})
    sound = file(prefix).read_bytes()
    unnoticed = 0
    for position, byte in enumerate(sound):
        file(prefix).write_bytes(sound[:position] + bytes([byte ^ 0x81]) + sound[position + 1 :])
        try:
            assert_same(Checkpoint(prefix).tensor("w").load(), array)
            unnoticed += 1
        except ModelError as error:
            assert str(file(prefix)) in str(error)
    assert unnoticed <= (13 + 40 if file is index else 0)  # The empty metaindex and the footer's padding.


def test_malformed_blocks_with_right_checksums_never_crash(prefix):
    save_slices(prefix, WEIGHTS, [[(0, 2), None], [(2, 2), None]])
    sound = block(read_table(index(prefix).read_bytes()))
    rng = np.random.default_rng(0)
    refused = 0
    for position in range(len(sound)):
        for compression in (0, 0, 1):
            write_index(prefix, sound[:position] + rng.bytes(1) + sound[position + 1 :], compression)
            try:
                assert_same(Checkpoint(prefix).tensor("w").load(), WEIGHTS)
            except ModelError:
                refused += 1
    assert refused > 2 * len(sound)


def test_snappy_index(prefix):
    save(prefix, {"a" * 70 + "b" * 60: WEIGHTS})
    plain = block(read_table(index(prefix).read_bytes()))
    head, tail = plain.split(b"a" * 69 + b"b", 1)[0], b"b" * 60 + plain.rsplit(b"b" * 60, 1)[1]
    copies = bytes([7 << 2 | 1, 1]) + bytes([49 << 2 | 2, 5, 0]) + bytes([7 << 2 | 3, 60, 0, 0, 0])  # 11 + 50 + 8
    packed = varint(len(plain)) + bytes([len(head) - 1 << 2]) + head + copies + bytes([60 << 2, len(tail) - 1]) + tail
    write_index(prefix, packed, compression=1)
    assert_reads_as_tensorflow(prefix)
