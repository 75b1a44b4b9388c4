"""`tflc tflite-convert`, with command lines as scripts have them."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from command import DIGITS, run
from oracle import Converted, random, trace
from tflc.options.tflite_convert import translate

X, Y, WEIGHTS = random(2, 64), random(2, 32, seed=1), random(64, 32)
FROZEN = "--graph_def_file=frozen.pb --output_file=out.tflite --input_arrays=x0,x1 --output_arrays=y0"


@pytest.fixture(autouse=True)
def frozen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("digits").symlink_to(DIGITS)
    graph, _ = trace(lambda x, y: tf.matmul(x, WEIGHTS, name="product") + y, [X, Y], unknown=[0])
    Path("frozen.pb").write_bytes(graph.SerializeToString())


def tflite_convert(line):
    return run("tflite-convert", *shlex.split(line))


def converted(line, output="out.tflite"):
    """The command that is shown as the same must give the same bytes."""
    result = tflite_convert(line)
    assert result.exit_code == 0, result.stderr
    content = Path(output).read_bytes()
    Path(output).unlink()
    assert run(*shlex.split(re.search("^same as tflc (.*)", result.stderr, re.MULTILINE)[1])).exit_code == 0
    assert Path(output).read_bytes() == content
    return Converted(content)


def test_a_saved_model_gives_what_convert_does():
    run("convert", DIGITS, "-o", "expected.tflite")
    expected = Path("expected.tflite").read_bytes()
    assert converted("--saved_model_dir=digits --output_file=out.tflite").content == expected
    line = "--saved_model_d digits --output out.lite --saved_model_tag_set=serve --enable_v1_converter"
    assert converted(line, "out.lite").content == expected


def test_graph_def_flags_need_no_switch_and_take_prefixes():
    line = "--graph_def frozen.pb --output_file out.tflite --input_array=product,x1 --input_shape=2,32:2,32"
    model = converted(f"{line} --output_array y0 --input_format=TENSORFLOW_GRAPHDEF --output_format=tflite")
    assert [each["shape_signature"].tolist() for each in model.interpreters()[0].get_input_details()] == [[2, 32]] * 2
    model.check({"product": Y, "x1": Y}, {"y0": 2 * Y})


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--post_training_quantize", {"quantize": "dynamic"}),
        ("--quantize_weights=true --inference_type=QUANTIZED_UINT8", {"quantize": "dynamic"}),
        ("--post_training_quantize --quantize_to_float16", {"quantize": "float16"}),
        ("--quantize_to_float16 --allow_custom_ops=False --inference_type=float", {}),
        (
            "--allow_custom_ops --target_ops=TFLITE_BUILTINS,SELECT_TF_OPS",
            {"allow_custom_ops": True, "allow_flex": True},
        ),
        ("--saved_model_signature_key=a,b --saved_model_tag_set=x,y", {"signature": ("a", "b"), "tags": "x,y"}),
        (
            "--inference_type=UINT8 --inference_input_type=FLOAT --mean_values=100 --std_values=127",
            {"quantize": "int8", "io_type": "uint8", "input_type": "float32", "input_stats": ("-28:127",)},
        ),
        ("--conversion_summary_dir=logs --batch_size=2", {"report": Path("logs/report.html"), "batch_size": "2"}),
        ("--enable_v1_converter", {"signature": ("serving_default",)}),
        ("--input_arrays=a,b:1 --input_shapes=:None,3", {"input_tensor": ("a=", "b:1=None,3")}),
    ],
)
def test_what_flags_become(flags, expected):
    translation = translate(shlex.split(f"--saved_model_dir=m --output_file=o.tflite {flags}"))
    assert translation.flags == {"model": Path("m"), "output": Path("o.tflite"), **expected}


@pytest.mark.parametrize(
    "flag",
    [
        "--experimental_new_converter=false",
        "--drop_control_dependency",
        "--change_concat_input_ranges=false",
        "--dump_graphviz_dir=dumps",
        "--output_shapes=1,32",
        "--input_type=FLOAT",
        "--saved_model_tag_set=serve",
        "--quantize_to_float16",
        "--mean_values=128",
        "--default_ranges_max=6",
    ],
)
def test_a_flag_with_no_effect_gets_one_line(flag):
    result = tflite_convert(f"{FROZEN} {flag}")
    [notice] = [line for line in result.stderr.splitlines() if line.startswith("note:")]
    assert (result.exit_code, f"{flag.partition('=')[0]} has no effect" in notice) == (0, True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--post_training_quantise", "did you mean --post_training_quantize"),
        ("--input_shapes=2,64", "a shape for each name"),
        ("--input_shapes=2x64:2x32", "takes sizes"),
        ("--input_shapes=2, 64:2,32", "follows no flag"),
        ("--saved_model_dir=digits", "exactly one of"),
        ("--input_file=other.pb", "old name of --graph_def_file"),
        ("--inference_type=INT4", "takes FLOAT or"),
        ("--inference_type=UINT8", "add --mean_values"),
        ("--inference_type=UINT8 --mean_values=1,1", "go together"),
        ("--inference_type=UINT8 --mean_values=1 --std_dev_values=1", "one of each for every name"),
        ("--inference_type=UINT8 --mean_values=a,1 --std_dev_values=1,1", "takes a number"),
        ("--inference_type=UINT8 --mean_values=1,1 --std_dev_values=1,1", "--default-range"),
        ("--inference_input_type=INT8 --mean_values=128,0 --std_dev_values=1,1", "no int8 input has the mean 128"),
        ("--allow_custom_ops=maybe", "true, false"),
        ("--target_ops=EXPERIMENTAL_STABLEHLO_OPS", "cannot write the op set"),
        ("--target_ops=SELECT_TF_OPS --experimental_select_user_tf_ops=Mine", "--allow_custom_ops"),
        ("--allow_custom_ops --custom_opdefs=nonsense", "cannot read the OpDef"),
    ],
)
def test_refusals(flags, words):
    result = tflite_convert(f"{FROZEN} {flags}")
    assert (result.exit_code, Path("out.tflite").exists()) == (2, False)
    assert words in result.stderr


@pytest.mark.parametrize(
    ("flags", "input_type", "output_type", "computes_in"),
    [
        ("--inference_type=QUANTIZED_UINT8", np.uint8, np.uint8, np.int8),
        ("--inference_type=INT8 --target_ops=TFLITE_BUILTINS_INT8", np.int8, np.int8, np.int8),
        ("--inference_type=INT8 --inference_input_type=UINT8", np.uint8, np.int8, np.int8),
        ("--inference_type=FLOAT --inference_input_type=QUANTIZED_UINT8", np.uint8, np.float32, np.float32),
    ],
)
def test_integer_inference_reads_each_input_by_its_mean_and_deviation(flags, input_type, output_type, computes_in):
    line = "--graph_def_file=frozen.pb --output_file=out.tflite --input_arrays=x1,x0 --output_arrays=y0"
    ranges = "--default_ranges_min -16 --default_ranges_max=16"
    model = converted(f"{line} --mean_values=100,64 --std_dev_values=8,200 {ranges} {flags}")
    x0, x1 = (random(2, size, dtype=input_type, low=0, high=127) for size in (64, 32))
    expected = (x0 - 64.0) / 200 @ WEIGHTS + (x1 - 100.0) / 8
    for interpreter in model.interpreters():
        runner = interpreter.get_signature_runner()
        inputs = {name: (each["dtype"], *each["quantization"]) for name, each in runner.get_input_details().items()}
        assert inputs == {"x0": (input_type, pytest.approx(1 / 200), 64), "x1": (input_type, 1 / 8, 100)}
        stored, (scale, zero_point) = runner(x0=x0, x1=x1)["y0"], runner.get_output_details()["y0"]["quantization"]
        assert stored.dtype == output_type
        real = (stored - float(zero_point)) * scale if scale else stored
        np.testing.assert_allclose(real, expected.clip(-16, 16) if scale else expected, atol=0.2 if scale else 1e-4)
    weights = [each for each in interpreter.get_tensor_details() if each["shape"].tolist() == [32, 64]]
    assert [each["dtype"] for each in weights] == [computes_in]


def test_a_custom_op_gets_its_types_from_its_definition():
    graph, _ = trace(lambda x: tf.abs(x, name="mine"), [X])
    graph.node[1].op = "Count"
    graph.node[1].ClearField("attr")
    graph.node[2].attr["T"].type = tf.int32.as_datatype_enum
    Path("custom.pb").write_bytes(graph.SerializeToString())
    definition = "name: 'Count' input_arg: { name: 'x' type: DT_FLOAT } output_arg: { name: 'n' type: DT_INT32 }"
    model = converted(
        f'--graph_def_file=custom.pb --output_file=out.tflite --allow_custom_ops --custom_opdefs="{definition}"'
    )
    assert model.ops == {"CUSTOM": 1}
    assert model.interpreters()[0].get_output_details()[0]["dtype"] == np.int32


def test_graphviz_has_every_op_and_edge():
    def count_up(x):
        return tf.while_loop(lambda x: tf.reduce_sum(x) < 9, lambda x: [x + 1], [x])

    Path("loop.pb").write_bytes(trace(count_up, [X])[0].SerializeToString())
    text = converted("--graph_def_file=loop.pb --output_file=out.gv --output_format=GRAPHVIZ_DOT", "out.gv").content
    labels = dict(re.findall(r'(n\d+) \[[^"]*label="([^\\"]*)', re.sub(r".*->.*", "", text.decode())))
    edges = {(labels[a], labels[b]) for a, b in re.findall(r"(n\d+) -> (n\d+)", text.decode())}
    assert {("x0", "tfl.while"), ("tfl.while", "y0"), ("tfl.sum", "tfl.less"), ("tfl.add", "result 0")} <= edges


def test_names_stay_text_in_graphviz():
    graph, _ = trace(tf.nn.relu, [X])
    graph.node[2].name = 'y"]; \\N&lt;\n'
    Path("odd.pb").write_bytes(graph.SerializeToString())
    assert run("convert", "odd.pb", "-o", "odd.dot").exit_code == 0
    assert r'label="y\"]; \\N&amp;lt;\\n"' in Path("odd.dot").read_text()
