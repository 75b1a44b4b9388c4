"""Hash tables, their initializers and their files."""

from contextlib import nullcontext

import numpy as np
import pytest
import tensorflow as tf
from graphs import old_graph, save_module, save_session, v1, write_graph
from oracle import convert_path
from tflc.converter.errors import ModelError
from tflc.converter.formats.tensorflow import Selection, read_model
from tflc.passes.manager import run_pipeline
from tflc.passes.pipelines import plan
from upstream import check_against_upstream

WORDS = np.array([b"pear", b"", b"fig", b"caf\xc3\xa9", b"apple"], object)
QUERIES = np.array([[b"fig", b"plum", b""], [b"apple", b"Fig", b"caf\xc3\xa9"]], object)
SPREAD = np.array([40, -7, 3, 1000, 4])


def static(keys, values, default):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


def save(folder, held, function, x):
    module = tf.Module()
    module.held = held
    spec = tf.TensorSpec([None, *x.shape[1:]], tf.constant(x).dtype)
    return save_module(folder, module, tf.function(lambda x: {"y": function(x)}).get_concrete_function(spec))


def assert_looks_up(folder, held, function, x):
    converted = convert_path(save(folder, held, function, x))
    converted.check({"x": x.astype(bytes) if x.dtype == object else x}, {"y": function(tf.constant(x)).numpy()})
    return converted


NUMBERS = np.array([[40, 41, -7], [-8, 2, 3], [4, 5, 1000], [0, 2**31 - 1, -(2**31)]])
PAIRS = {
    "string-int64": (WORDS, SPREAD, -1, QUERIES, 1),
    "string-int32": (WORDS, np.int32(SPREAD), -1, QUERIES, 1),
    "string-float32": (WORDS, np.float32(SPREAD) / 3, 0.5, QUERIES, 1),
    "string-bool": (WORDS, SPREAD > 3, False, QUERIES, 1),
    "string-string": (WORDS, WORDS[::-1], b"?", QUERIES, 1),
    "int64-string": (SPREAD, WORDS, b"?", NUMBERS, 1),
    "int32-string": (np.int32(SPREAD), WORDS, b"?", np.int32(NUMBERS), 0),
    "int64-int64": (SPREAD << 33, SPREAD << 20, -1, NUMBERS << 33, 0),
    "int32-float32": (np.int32(SPREAD), np.float32(SPREAD) / 3, 0.5, np.int32(NUMBERS), 0),
    "consecutive": (np.array([4, 2, 3, 1, 5]), SPREAD, -1, NUMBERS, 0),
    "single": (np.array([3]), np.array([9]), -1, NUMBERS, 0),
}


@pytest.mark.parametrize("pair", PAIRS)
def test_key_and_value_types(tmp_path, pair):
    keys, values, default, queries, kernels = PAIRS[pair]
    table = static(keys, values, default)
    ops = assert_looks_up(tmp_path, table, table.lookup, queries).ops
    assert ops["HASHTABLE_FIND"] == ops["HASHTABLE_IMPORT"] == ops["CALL_ONCE"] == kernels


def test_search_finds_every_key(tmp_path):
    keys = np.random.default_rng(0).permutation(3000)[:777]
    table = static(keys, np.arange(777), -1)
    assert_looks_up(tmp_path, table, lambda x: table.lookup(x) + table.size(), np.arange(-5, 3005))


def test_tables_and_variables_live_side_by_side_in_a_loop(tmp_path):
    forward, backward, total = static(WORDS, SPREAD, 0), static(SPREAD, WORDS[::-1], b"fig"), tf.Variable(np.int64(0))

    def function(x):
        def body(i, x):
            total.assign_add(tf.reduce_sum(forward.lookup(x)))
            return i + 1, backward.lookup(forward.lookup(x))

        total.assign(1)
        _, x = tf.while_loop(lambda i, x: i < 3, body, [0, x])
        return forward.lookup(x) + total

    assert_looks_up(tmp_path, [forward, backward, total], function, QUERIES)


def test_upstream_reads_tables_and_variables(tmp_path):
    table, total = static(WORDS, SPREAD, 0), tf.Variable(np.int64(0))
    model = save(tmp_path, [table, total], lambda x: total.assign_add(tf.reduce_sum(table.lookup(x))) + 1, QUERIES)
    module = read_model(model, Selection()).module
    run_pipeline(module, plan(), nullcontext)
    check_against_upstream(module)


def test_keras_lookups(tmp_path):
    import keras

    words = keras.layers.StringLookup(vocabulary=["fig", "apple"])
    numbers = keras.layers.IntegerLookup(vocabulary=[2, 70, 1])
    held = [words.lookup_table, numbers.lookup_table]
    assert_looks_up(tmp_path, held, lambda x: numbers(words(x)), QUERIES)


@pytest.mark.parametrize(("values", "default"), [(SPREAD, -1), (np.float32([SPREAD, -SPREAD]).T, [0.5, 1.5])])
def test_a_mutable_table_that_is_only_read(tmp_path, values, default):
    table = tf.lookup.experimental.MutableHashTable(tf.string, values.dtype, default)
    table.insert(WORDS, values)
    assert_looks_up(tmp_path, table, table.lookup, QUERIES)


def test_an_empty_table(tmp_path):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    assert_looks_up(tmp_path, table, table.lookup, QUERIES)


def test_a_frozen_graph_that_fills_its_table_on_each_request(tmp_path):
    with old_graph() as graph:
        x, table = v1.placeholder(tf.string, [2], "x"), static(WORDS, SPREAD, -1)
        with tf.control_dependencies([v1.tables_initializer()]):
            tf.identity(table.lookup(x), "y")
    convert_path(write_graph(graph, tmp_path)).check({"x": np.array([b"fig", b"?"])}, {"y": np.array([3, -1])})


def test_a_table_that_the_model_writes_is_refused(tmp_path):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)

    def function(x):
        table.insert(x, x)
        return table.lookup(x + 1)

    with pytest.raises(ModelError, match="LookupTableInsertV2"):
        convert_path(save(tmp_path, table, function, SPREAD))


def from_file(folder, text, key=(tf.string, -2), value=(tf.int64, -1), **options):
    (folder / "words.txt").write_bytes(text)
    return tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(folder / "words.txt"), *key, *value, **options), -1
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (b"apple\nfig\ncaf\xc3\xa9\n", {}),
        (b"\xef\xbb\xbfapple\r\nf\rig\r\nfig\r\r\nplum \r\ncaf\xc3\xa9\r\nFig\r", {"value_index_offset": 3}),
        (b"apple\nfig\nplum\n\n", {"vocab_size": 2}),
        (b"0.5,fig,x\n -2e1 ,apple\n", {"key": (tf.string, 1), "value": (tf.float32, 0), "delimiter": ","}),
        (b"fig\t7\napple\t+8\n", {"key": (tf.string, 0), "value": (tf.int64, 1), "value_index_offset": 3}),
        (b"fig\t7\napple\t+8\n", {"key": (tf.string, 0), "value": (tf.int32, 1), "value_index_offset": 3}),
    ],
)
def test_text_files(tmp_path, text, options):
    table = from_file(tmp_path, text, **options)
    assert_looks_up(tmp_path / "m", table, table.lookup, QUERIES)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "is missing"),
        (b"a\t1\n\nb\t2\n", "line 2 .* is empty"),
        (b"a\n", "line 1"),
        (b"a\t1\na\t2", "two values"),
    ],
)
def test_damaged_text_files(tmp_path, text, words):
    table = from_file(tmp_path, b"fig\t1\n", (tf.string, 0), (tf.int64, 1))
    asset = save(tmp_path / "m", table, table.lookup, QUERIES) / "assets" / "words.txt"
    asset.unlink() if text is None else asset.write_bytes(text)
    with pytest.raises(ModelError, match=words):
        convert_path(tmp_path / "m")


def test_a_table_that_no_output_needs_does_not_block(tmp_path):
    unused = from_file(tmp_path, b"fig\n")

    def function(x):
        unused.lookup(tf.as_string(x))
        return x + 1

    (save(tmp_path / "m", unused, function, SPREAD) / "assets" / "words.txt").unlink()
    assert convert_path(tmp_path / "m").ops == {"ADD": 1}


def test_keys_that_only_tensorflow_can_compute(tmp_path):
    with old_graph(), v1.Session() as session:
        x = v1.placeholder(tf.string, [2], "x")
        table = static(tf.as_string(tf.range(20)), tf.range(20, dtype=tf.int64) * 2, -1)
        save_session(tmp_path / "m", session, {"x": x}, {"y": table.lookup(x)}, main_op=v1.tables_initializer())
    convert_path(tmp_path / "m").check({"x": np.array([b"12", b"20"])}, {"y": np.array([24, -1])})


def test_a_table_without_an_initializer_is_refused(tmp_path):
    with old_graph() as graph:
        x = v1.placeholder(tf.string, [2], "x")
        table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64, name="words")
        tf.raw_ops.LookupTableFindV2(table_handle=table, keys=x, default_value=np.int64(-1))
    with pytest.raises(ModelError, match="nothing fills the table 'words'"):
        convert_path(write_graph(graph, tmp_path))


def test_vocabulary_feature_columns(tmp_path):
    with old_graph(), v1.Session() as session:
        x = v1.placeholder(tf.string, [None, 3], "x")
        words = tf.feature_column.categorical_column_with_vocabulary_list("x", ["apple", "fig", "plum"])
        embedded = tf.feature_column.embedding_column(words, 2, initializer=v1.random_normal_initializer(seed=1))
        y = v1.feature_column.input_layer({"x": x}, [tf.feature_column.indicator_column(words), embedded])
        session.run([v1.global_variables_initializer(), v1.tables_initializer()])
        expected = session.run(y, {x: QUERIES})
        save_session(tmp_path / "m", session, {"x": x}, {"y": y}, main_op=v1.tables_initializer())
    convert_path(tmp_path / "m").check({"x": QUERIES.astype(bytes)}, {"y": expected})
