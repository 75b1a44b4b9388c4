"""Small files that ask for enormous work. Each is answered in a process with little memory and time."""

import json
import subprocess
import sys

import pytest
from tflc.schemas.tensorflow import message_class

FLOAT, INT32, COMPLEX = {"type": 1}, {"type": 3}, {"type": 8}
HUGE = 2**31 - 1

CONVERT_ALL = """
import json, pathlib, sys, tflc
sys.modules["tensorflow"] = None
answers = {}
for model in pathlib.Path(sys.argv[1]).glob("*.pb*"):
    try:
        answers[model.stem] = f"wrote {tflc.convert(model, model.with_suffix('.tflite')).size >> 20} MiB"
    except tflc.TflcError as error:
        answers[model.stem] = f"{error.kind}: {error}"
print(json.dumps(answers))
"""


def shape(*sizes):
    return {"dim": [{"size": size} for size in sizes]}


def node(name, op, *inputs, **attrs):
    return {"name": name, "op": op, "input": inputs, "attr": attrs}


def x(*sizes, dtype=FLOAT):
    return node("x", "Placeholder", dtype=dtype, shape={"shape": shape(*sizes)})


def repeated(name, *sizes):
    tensor = {"dtype": 1, "tensor_shape": shape(*sizes), "float_val": [1]}
    return node(name, "Const", dtype=FLOAT, value={"tensor": tensor})


def integers(name, values, *sizes):
    tensor = {"dtype": 3, "tensor_shape": shape(*sizes), "int_val": values}
    return node(name, "Const", dtype=INT32, value={"tensor": tensor})


def graph(*nodes, functions=()):
    return {"node": nodes, "library": {"function": functions}, "versions": {"producer": 2000}}


def calls(levels, width, last="Neg"):
    """Each function calls the next one `width` times."""

    def function(level):
        callee = f"f{level + 1}" if level < levels else last
        attrs = {"T": FLOAT} if callee == "Neg" else {}
        nodes = [node(f"n{at}", callee, f"n{at - 1}:y:0" if at else "a", **attrs) for at in range(width)]
        signature = {"name": f"f{level}", "input_arg": [{"name": "a", **FLOAT}], "output_arg": [{"name": "y", **FLOAT}]}
        return {"signature": signature, "node_def": nodes, "ret": {"y": f"n{width - 1}:y:0"}}

    return graph(x(2), node("y", "f0", "x"), functions=[function(level) for level in range(levels + 1)])


def branches(levels):
    def branch(name, source, level):
        then = {"func": {"name": f"f{level}"}}
        types = {"Tin": {"list": {"type": [1]}}, "Tout": {"list": {"type": [1]}}, "Tcond": FLOAT}
        return node(
            name, "StatelessIf", source, source, then_branch=then, else_branch={"func": {"name": "f0"}}, **types
        )

    def function(level):
        signature = {"name": f"f{level}", "input_arg": [{"name": "a", **FLOAT}], "output_arg": [{"name": "y", **FLOAT}]}
        if level == 0:
            return {"signature": signature, "ret": {"y": "a"}}
        return {"signature": signature, "node_def": [branch("n", "a", level - 1)], "ret": {"y": "n:output:0"}}

    return graph(x(), branch("y", "x", levels), functions=[function(level) for level in range(levels + 1)])


def doublings(count):
    attrs = {"T": FLOAT, "N": {"i": 2}}
    steps = [node(f"c{at + 1}", "ConcatV2", f"c{at}", f"c{at}", "axis", **attrs) for at in range(count)]
    last = node("y", "AddV2", "x", f"c{count}", T=FLOAT)
    return graph(x(1), integers("axis", [0]), repeated("c0", 1), *steps, last)


def pool(window=(1, 2, 2, 1), strides=(1, 1, 1, 1), padding=b"SAME"):
    attrs = {"ksize": {"list": {"i": window}}, "strides": {"list": {"i": strides}}, "padding": {"s": padding}}
    return graph(x(1, 8, 8, 2), node("y", "MaxPool", "x", T=FLOAT, **attrs))


def with_operand(op, operand, *sizes, **attrs):
    return graph(x(*sizes), operand, node("y", op, "x", operand["name"], T=FLOAT, **attrs))


_SPECTROGRAM = {"window_size": {"i": HUGE}, "stride": {"i": 1}}
_GROUPED = node("y", "Conv3D", "x", "w", T=FLOAT, strides={"list": {"i": [1] * 5}}, padding={"s": b"SAME"})
_MANY = [repeated(f"c{at}", 2**26) for at in range(100)]
CASES = {
    "cycle": (graph(x(1), node("a", "AddV2", "x", "a", T=FLOAT), node("y", "Neg", "a", T=FLOAT)), "'a' is in a cycle"),
    "dangling": (graph(x(1), node("y", "AddV2", "x", "gone", T=FLOAT)), "'y' refers to 'gone'"),
    "no attribute": (graph(x(1), node("y", "Neg", "x")), "'T' is missing"),
    "recursion": (calls(3, 1, last="f0"), "calls itself"),
    "inlining": (calls(60, 2), "over 2,000,000 ops"),
    "deep calls": (calls(3000, 1), "wrote 0 MiB"),
    "nesting": (branches(1500), "more than 32 nested"),
    "constant": (with_operand("AddV2", repeated("c", 2**20, 2**20), 1), "'c' (Const) cannot be read"),
    "constants": (
        graph(*_MANY, node("y", "AddN", *[each["name"] for each in _MANY], T=FLOAT, N={"i": 100})),
        "1 GiB more than their file",
    ),
    "folding": (doublings(60), "past the limit of 2^31 - 1"),
    "fill": (
        graph(integers("n", [30000, 30000], 2), repeated("one"), node("y", "Fill", "n", "one", T=FLOAT)),
        "wrote 0 MiB",
    ),
    "input size": (graph(x(2**40), node("y", "Neg", "x", T=FLOAT)), "input 'x' is too large"),
    "input rank": (graph(x(*[1] * 1000), node("y", "Neg", "x", T=FLOAT)), "rank of 1000"),
    "result rank": (with_operand("Reshape", integers("s", [1], 60), 1), "rank of 60"),
    "multiples": (with_operand("Tile", integers("m", [HUGE], 2), 2, 2), "Tile at 'y'"),
    "paddings": (with_operand("Pad", integers("p", [HUGE], 1, 2), 2), "Pad at 'y'"),
    "num": (graph(x(-1), node("y", "Unpack", "x", T=FLOAT, num={"i": HUGE})), "'num' is 2147483647"),
    "no stride": (pool(strides=(1, 0, 0, 1)), "MaxPool at 'y'"),
    "huge stride": (pool(strides=(1, 2**40, 1, 1)), "node 'y'"),
    "short window": (pool(window=(2,)), "'ksize' has 1 values"),
    "padding": (pool(padding=b"SOME"), "'SOME', not one of SAME, VALID"),
    "window": (graph(x(100, 1), node("y", "AudioSpectrogram", "x", **_SPECTROGRAM)), "needs a table"),
    "groups": (graph(x(1, 2, 2, 2, 10**8), repeated("w", 1, 1, 1, 1, 2), _GROUPED), "in 100,000,000 parts"),
    "transform": (graph(x(10**9, dtype=COMPLEX), node("y", "FFT", "x")), "needs a table"),
}


CAPS = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
"""


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (fields, _) in CASES.items():
        (folder / f"{name}.pb").write_bytes(message_class("tensorflow.GraphDef")(**fields).SerializeToString())
    (folder / "text.pbtxt").write_text("node { " + "attr { value { func { " * 5000)
    result = subprocess.run([sys.executable, "-c", CAPS + CONVERT_ALL, folder], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused_by_name_or_costs_little(answers, name):
    assert answers[name].startswith(("model: ", "wrote")) and CASES[name][1] in answers[name], answers[name]


def test_text_nested_past_the_stack_is_refused(answers):
    assert "cannot be parsed" in answers["text"]
