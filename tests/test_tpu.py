"""Models that were exported for a TPU. No TPU runs here, so they are compared with the computation that they wrap."""

import numpy as np
import pytest
import tensorflow as tf
import tflc
from graphs import save_module, v1
from oracle import check_function, convert_function, convert_path, random
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.compiler.xla.experimental import xla_sharding
from tensorflow.python.tpu import tpu
from tflc.converter.errors import ModelError

X, Y, WEIGHTS = random(4, 6), random(4, 6, seed=1), random(6, 6)
raw = tf.raw_ops


def on_tpu(function, *arguments):
    """As serving exports do."""
    concrete = tf.function(function).get_concrete_function(*map(tf.TensorSpec.from_tensor, arguments))
    dtypes = [output.dtype for output in concrete.outputs]
    arguments = [*arguments, *concrete.captured_inputs]
    return raw.TPUPartitionedCall(args=arguments, device_ordinal=raw.TPUOrdinalSelector(), Tout=dtypes, f=concrete)


def assert_means(exported, plain, *inputs, **options):
    converted = convert_function(exported, *inputs, **options)
    check_function(converted, plain, *inputs)
    return converted


@pytest.mark.parametrize("is_batched", [False, True])
def test_a_serving_export_converts(is_batched, tmp_path):
    module = tf.Module()
    module.weights = tf.Variable(WEIGHTS)

    def computation(x):
        hidden = xla_sharding.split(x @ module.weights, 0, 2, use_sharding_op=True, input_shape=[4, 6])
        return tf.nn.relu(v1.tpu.outside_compilation(tf.tanh, hidden))

    def rewritten(x):
        return tpu.rewrite(computation, [x])

    def serve(x):
        return on_tpu(rewritten, x)[0]

    def batched(x):
        concrete = tf.function(serve).get_concrete_function(tf.TensorSpec([None, 6]))
        sizes = {"num_batch_threads": 1, "max_batch_size": 8, "batch_timeout_micros": 10}
        return raw.BatchFunction(
            in_tensors=[x], captured_tensors=concrete.captured_inputs, f=concrete, Tout=[tf.float32], **sizes
        )[0]

    module.serve = tf.function(
        lambda x: {"y": (batched if is_batched else serve)(x)}, [tf.TensorSpec([None, 6], name="x")]
    )
    folder = save_module(tmp_path / "model", module, module.serve)
    stored = (folder / "saved_model.pb").read_bytes()
    assert all(name in stored for name in (b"TPUReplicatedInput", b"XlaSharding", b"_xla_outside_compilation"))
    converted = convert_path(folder)
    converted.check({"x": X}, {"y": np.maximum(np.tanh(X @ WEIGHTS), 0)})
    assert converted.ops == {"FULLY_CONNECTED": 1, "TANH": 1, "RELU": 1}


def test_verifying_says_that_the_source_needs_a_tpu(tmp_path):
    def rewritten(x):
        return tpu.rewrite(tf.exp, [x])

    module = tf.Module()
    module.serve = tf.function(lambda x: on_tpu(rewritten, x)[0], [tf.TensorSpec([4, 6])])
    with pytest.raises(ModelError, match=r"exported for a TPU.*without --verify,"):
        tflc.convert(save_module(tmp_path / "model", module, module.serve), tmp_path / "m.tflite", verify=True)


def test_a_session_export_with_the_tag_tpu_converts(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x, weights = v1.placeholder(tf.float32, [None, 6]), v1.get_variable("w", initializer=WEIGHTS)
        session.run(weights.initializer)
        saver = v1.train.Saver()
        saver.save(session, str(tmp_path / "variables" / "variables"), write_meta_graph=False, write_state=False)
        [y] = tpu.rewrite(lambda x: x @ weights, [x])
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        start = tf.group(tpu.initialize_system(), tpu.shutdown_system())
        v1.add_to_collection("saved_model_main_op", start)
        graph = saver.export_meta_graph()
    graph.meta_info_def.tags.extend(["serve", "tpu"])
    graph.signature_def["serving_default"].CopyFrom(signature)
    (tmp_path / "saved_model.pb").write_bytes(SavedModel(meta_graphs=[graph]).SerializeToString())
    convert_path(tmp_path).check({"x": X}, {"y": X @ WEIGHTS})
    with pytest.raises(ModelError, match="exported for a TPU"):
        tflc.convert(tmp_path, tmp_path / "m.tflite", verify=True)


def test_one_replica_is_left_if_only_its_output_is_used():
    converted = assert_means(lambda x, y: tpu.replicate(tf.exp, [[x], [y]])[1], lambda x, y: tf.exp(y), X, Y)
    assert converted.ops == {"EXP": 1}


def test_each_replica_that_is_used_computes_on_its_own_input():
    def step(x, replica):
        return tf.cond(tf.reduce_sum(x) > 0, lambda: tf.tanh(x @ WEIGHTS), lambda: x) + tf.cast(replica, tf.float32)

    def exported(x, y):
        first = tpu.replicate(lambda x: step(x, xla.replica_id()), [[x], [y]])
        return tpu.replicate(tf.sin, first[::-1])

    assert_means(exported, lambda x, y: [tf.sin(step(y, 1)), tf.sin(step(x, 0))], abs(X), -abs(Y))


def test_a_sum_over_one_replica_is_its_operand_and_over_more_is_refused():
    assert_means(lambda x: tpu.rewrite(lambda x: v1.tpu.cross_replica_sum(x) + 1, [x]), lambda x: x + 1, X)
    with pytest.raises(ModelError, match=r"CrossReplicaSum.*sums over several replicas"):
        convert_function(lambda x, y: tpu.replicate(v1.tpu.cross_replica_sum, [[x], [y]])[0], X, Y)


def test_replicas_that_write_one_variable_are_refused(tmp_path):
    module = tf.Module()
    module.total = tf.Variable(X)

    def serve(x):
        return tf.add_n(tf.nest.flatten(tpu.replicate(lambda x: module.total.assign_add(x) + x, [[x], [-x]])))

    module.serve = tf.function(serve, [tf.TensorSpec([4, 6])])
    with pytest.raises(ModelError, match="several replicas would write"):
        convert_path(save_module(tmp_path / "model", module, module.serve))


def test_shards_are_joined_and_split():
    def exported(x, y):
        whole = raw.TPUPartitionedInputV2(inputs=[x, y, -x, -y], partition_dims=[2, 2])
        shared = raw.TPUPartitionedInput(inputs=[x, x], partition_dim=-1)
        return [
            raw.TPUPartitionedOutputV2(inputs=whole, num_splits=4, partition_dims=[4, 1]),
            raw.TPUPartitionedOutput(inputs=tf.exp(shared), num_splits=2, partition_dim=1),
            raw.TPUPartitionedInput(inputs=[x, y], partition_dim=1),
        ]

    def plain(x, y):
        row = tf.concat([x, y], 1)
        return [tf.split(tf.concat([row, -row], 0), 4), tf.split(tf.exp(x), 2, 1), row]

    assert_means(exported, plain, X, Y)


def test_padded_shards_are_as_tensorflow_makes_them():
    def function(x):
        shards = raw.XlaSplitND(input=x, N=6, num_splits=[3, 2], paddings=[2, 0])
        return shards[3], shards[4], raw.XlaConcatND(inputs=shards[::-1], num_concats=[2, 3], paddings=[1, 2])

    assert_means(function, tf.function(function, jit_compile=True), X)


def test_an_embedding_is_refused_by_name():
    def function(x):
        return raw.TPUEmbeddingActivations(
            embedding_variable=x, sliced_activations=x, table_id=0, lookup_id=0, name="table"
        )

    with pytest.raises(ModelError, match=r"TPUEmbeddingActivations at 'table'.*TPU embedding"):
        convert_function(function, X, allow_flex=True)
