"""Flex ops, custom ops, and the detection op that LiteRT links."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from graphs import save_module
from oracle import convert_function, convert_graph, convert_path, random
from tflc.converter.errors import ModelError


def custom_ops(content):
    """The options and the results' shapes of each custom op, by its code."""
    model = schema.ModelT.InitFromPackedBuf(content)
    return {
        code.decode(): (
            bytes(op.customOptions),
            [
                list(t.shape if t.shapeSignature is None else t.shapeSignature)
                for t in map(graph.tensors.__getitem__, op.outputs)
            ],
        )
        for graph in model.subgraphs
        for op in graph.operators
        if (code := model.operatorCodes[op.opcodeIndex].customCode)
    }


def flex_node(options):
    name, node = flexbuffers.GetRoot(options).AsVector
    assert name.IsString and node.IsString
    parsed = tf.compat.v1.NodeDef.FromString(node.AsStringBytes)
    assert parsed.op == name.AsString
    parsed.experimental_debug_info.ClearField("original_func_names")  # we have inlined them
    return parsed


def parse(text):
    features = {"a": tf.io.FixedLenFeature([3], tf.float32), "b": tf.io.FixedLenFeature([], tf.string)}
    parsed = tf.io.parse_example(text, features)
    ids = tf.strings.to_hash_bucket_fast(tf.strings.regex_replace(parsed["b"], "é+", ""), 8)
    return {"y": tf.nn.relu(parsed["a"] @ random(3, 3)) + tf.gather(random(8, 3), ids)}


def test_flex_ops_are_as_tensorflow_writes_them(tmp_path):
    model = save_module(
        tmp_path, tf.Module(), tf.function(parse).get_concrete_function(tf.TensorSpec([None], tf.string))
    )
    converter = tf.lite.TFLiteConverter.from_saved_model(str(model))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    converted = convert_path(model, allow_flex=True)
    ours, theirs = custom_ops(converted.content), custom_ops(converter.convert())
    assert (
        ours.keys() == theirs.keys() == {"FlexParseExampleV2", "FlexStaticRegexReplace", "FlexStringToHashBucketFast"}
    )
    for code, (options, shapes) in ours.items():
        assert (flex_node(options), shapes) == (flex_node(theirs[code][0]), theirs[code][1])
    assert converted.ops["FULLY_CONNECTED"] == 1
    with pytest.raises(ModelError, match="--allow-flex"):
        convert_path(model, allow_custom_ops=True)


def test_shapes_follow_a_flex_op_in_a_graph_without_hints():
    converted = convert_function(
        lambda x: tf.tanh(tf.linalg.svd(x, compute_uv=False)), random(2, 4, 3), allow_flex=True
    )
    assert custom_ops(converted.content)["FlexSvd"][1][0] == [2, 3]
    assert converted.ops == {"CUSTOM": 1, "TANH": 1}


def graph_with(op, operands, **attrs):
    """Placeholders, or constants for arrays, and a node 'it' on them."""
    with tf.Graph().as_default() as graph:
        for index, operand in enumerate(operands):
            if isinstance(operand, np.ndarray):
                tf.constant(operand, name=f"x{index}")
            else:
                tf.compat.v1.placeholder(tf.float32, operand, f"x{index}")
    graph_def = graph.as_graph_def()
    attrs = {name: tf.compat.v1.AttrValue(**value) for name, value in attrs.items()}
    graph_def.node.add(name="it", op=op, input=[f"x{index}" for index in range(len(operands))], attr=attrs)
    return graph_def


def test_custom_ops_keep_their_attributes():
    graph_def = graph_with(
        "Mine", [[2, 3]], T={"type": "DT_FLOAT"}, count={"i": -3}, rate={"f": 0.5}, on={"b": True}, mode={"s": b"fast"},
        sizes={"list": {"i": [1, 300]}}, _output_shapes={"list": {"shape": [tf.TensorShape([2, 3]).as_proto()]}},
    )  # fmt: skip
    graph_def.node.add(name="y", op="Tanh", input=["it"]).attr["T"].type = tf.float32.as_datatype_enum
    with pytest.raises(ModelError, match=r"(?s)Mine at 'it'.*--allow-custom-ops"):
        convert_graph(graph_def, allow_flex=True)
    converted = convert_graph(graph_def, allow_custom_ops=True)
    options = flexbuffers.Loads(custom_ops(converted.content)["Mine"][0])
    assert options == {"T": 0, "count": -3, "rate": 0.5, "on": True, "mode": "fast", "sizes": [1, 300]}
    assert converted.ops == {"CUSTOM": 1, "TANH": 1}


def test_a_custom_op_of_unknown_rank_can_be_an_output():
    assert convert_graph(graph_with("Mine", [[2]]), allow_custom_ops=True).ops == {"CUSTOM": 1}


DETECTION = {
    "max_detections": {"i": 2}, "max_classes_per_detection": {"i": 1}, "num_classes": {"i": 2},
    "nms_score_threshold": {"f": 0.1}, "nms_iou_threshold": {"f": 0.5}, "use_regular_nms": {"b": False},
    "y_scale": {"f": 10}, "x_scale": {"f": 10}, "h_scale": {"f": 5}, "w_scale": {"f": 5},
}  # fmt: skip
ANCHORS = np.float32([[0.5, 0.5, 1, 1], [0.5, 0.6, 1, 1], [5.5, 5.5, 1, 1]])  # the first two overlap
CANDIDATES = {
    "x0": np.float32([[[0, 0, 0, 0], [0, 0, 0, 0], [10, 0, 0, 0]]]),
    "x1": np.float32([[[0, 0.9, 0.2], [0, 0.8, 0.1], [0, 0.3, 0.6]]]),
}
DETECTED = [np.float32(each) for each in ([[[0, 0, 1, 1], [6, 5, 7, 6]]], [[0, 1]], [[0.9, 0.6]], [2])]


def test_detection_post_processing():
    converted = convert_graph(graph_with("TFLite_Detection_PostProcess", [[1, 3, 4], [1, 3, 3], ANCHORS], **DETECTION))
    converted.check(CANDIDATES, dict(zip(["it", "it:1", "it:2", "it:3"], DETECTED, strict=True)))
    assert custom_ops(converted.content)["TFLite_Detection_PostProcess"][1] == [[1, 2, 4], [1, 2], [1, 2], [1]]


def test_a_function_that_stands_for_detection_post_processing(tmp_path):
    attrs = [
        f'attr {{ key: "{name}" value {{ {tf.compat.v1.AttrValue(**value)} }} }}' for name, value in DETECTION.items()
    ]

    @tf.function(experimental_implements=" ".join(['name: "TFLite_Detection_PostProcess"', *attrs]))
    def stand_in(boxes, scores, anchors):
        return [tf.constant(0.0) for _ in range(4)]

    traced = tf.function(lambda x0, x1: stand_in(x0, x1, tf.constant(ANCHORS)))
    signature = traced.get_concrete_function(tf.TensorSpec([1, 3, 4]), tf.TensorSpec([1, 3, 3]))
    converted = convert_path(save_module(tmp_path, tf.Module(), signature))
    converted.check(CANDIDATES, {f"output_{index}": each for index, each in enumerate(DETECTED)})
