"""An option is the same on the command line, in a config file and in Python."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import tflc
from command import COMMAND, DIGITS, run
from tflc import api
from tflc.api import conversion
from tflc.options import GROUPS, CommandOptions, ConvertOptions
from tflc.options.declaring import FilePath, declared
from tflc.options.values import byte_count
from tflc.passes.registry import PASSES

OPTIONS = [option for option in declared(ConvertOptions).values() if option.name != "config"]
DEFAULTS = {option.name: option.default for option in OPTIONS}


class Reached(BaseException):
    pass


@pytest.fixture
def options_of(monkeypatch, tmp_path):
    """The options that a call hands to the conversion."""

    def stop(model, output, selection, options, observer):
        raise Reached({option.name: getattr(options, option.name) for option in OPTIONS})

    def options_of(function, *arguments, **keywords):
        with pytest.raises(Reached) as reached:
            print(function(*arguments, **keywords).stderr)
        return reached.value.args[0]

    monkeypatch.setattr(api, "convert", stop)
    monkeypatch.setattr(conversion, "convert", stop)
    monkeypatch.chdir(tmp_path)
    return options_of


def example(option):
    """A value that the option takes, other than its default."""
    for value in (not option.default, *option.choices, 7, 0.25, "2.14", "name", "name=1", "name=1,2"):
        try:
            if isinstance(value, bool) == (option.kind is bool) and option.checked(value) != option.default:
                return value
        except tflc.UsageError:
            continue
    raise AssertionError(f"add a value for {option.name}")


def as_flags(option, value):
    if option.kind is bool:
        return [option.spelling if value else f"--no-{option.spelling[2:]}"]
    return [option.spelling, value]


def write_config(text, name="tflc.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


@pytest.mark.parametrize("option", OPTIONS, ids=lambda option: option.name)
def test_a_flag_a_key_and_a_keyword_agree(option, options_of):
    value, start = example(option), ("convert", "model", "-o", "out.tflite")
    config = write_config(f"{option.spelling[2:]} = {json.dumps(value)}")
    expected = options_of(tflc.convert, "model", "out.tflite", **{option.name: value})
    assert expected != DEFAULTS
    assert options_of(run, *start, *as_flags(option, value)) == expected
    assert options_of(run, *start, "--config", config) == expected
    assert options_of(tflc.convert, "model", "out.tflite", config=config) == expected

    undoing = option.spelling if option.default is True else f"--no-{option.spelling[2:]}"
    assert options_of(run, *start, undoing, "--config", config) == DEFAULTS
    assert options_of(tflc.convert, "model", "out.tflite", config=config, **{option.name: None}) == DEFAULTS


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [("quantize", "int3", "takes float16"), ("max-size", "2M", "256KiB"), ("input-tensor", "x=1x4", "NAME=1,224")],
)
def test_they_are_refused_alike(name, value, words, options_of):
    start = ("convert", "model", "-o", "out.tflite")
    with pytest.raises(tflc.UsageError, match=words) as refusal:
        tflc.convert("model", "out.tflite", **{name.replace("-", "_"): value})
    from_flag = run(*start, f"--{name}", value)
    from_key = run(*start, "--config", write_config(f'{name} = "{value}"'))
    assert (from_flag.exit_code, from_flag.stderr) == (2, f"error: {refusal.value}\n")
    assert (from_key.exit_code, from_key.stderr) == (2, f"error: tflc.toml: {str(refusal.value)[2:]}\n")


def test_each_option_is_declared_whole():
    for option in declared(CommandOptions).values():
        assert option.flag.group in GROUPS
        assert option.flag.parse or option.choices or option.kind in (bool, int, float, str, FilePath), option.name
        if option.flag.sets:
            name, _, setting = option.flag.sets.partition(".")
            assert setting.replace("_", "-") in PASSES[name].options


def test_flags_replace_the_configs_values(options_of):
    config = write_config('signature = ["a", "b"]\nquantize = "dynamic"\nallow_flex = true')
    flags = ["--signature", "c", "--quantize", "FLOAT16", "--config", config]
    found = options_of(run, "convert", "model", "-o", "out.tflite", *flags)
    assert found == DEFAULTS | {"signature": ("c",), "quantize": "float16", "allow_flex": True}


def test_the_later_of_a_flag_and_its_negation_wins(options_of):
    start, flag = ("convert", "model", "-o", "out.tflite"), ("--quantize", "dynamic")
    assert options_of(run, *start, *flag, "--no-quantize") == DEFAULTS
    assert options_of(run, *start, "--no-quantize", *flag)["quantize"] == "dynamic"


def test_paths_are_relative_to_the_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = 'model = "digits"\r\noutput = "out.tflite"\r\nDepfile = "../out.d"\r\n\r\nquiet = true\r\n'
    config = write_config(b"\xef\xbb\xbf" + text.encode() + b"[input-tensor]\nimage = [3, 8, 8, 1]", "sub/tflc.toml")
    Path("sub/digits").symlink_to(DIGITS)
    assert run("convert", "--config", config).output == ""
    assert Path("out.d").read_text().startswith("sub/out.tflite: \\\n  sub/digits/saved_model.pb")
    assert "sub/tflc.toml" in Path("out.d").read_text()
    assert "float32[3,10]" in run("convert", "--config", config, "-v").stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('quantise = "float16"', "no option 'quantise' (did you mean quantize?)"),
        ('[tool]\nquantize = "float16"', "at the top level"),
        ('config = "other.toml"', "no option 'config'"),
        ("allow-flex = true\nallow_flex = false", "set twice"),
        ('allow-flex = "false"', "true or false"),
        ("quantize = float16", "line 1"),
        ("signature = [1]", "takes text"),
        ('depfile = "build\\test.d"', "single quotes"),
        ('quantize = "float16"'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_config_is_named(text, words, options_of):
    result = run("convert", "model", "-o", "out.tflite", "--config", write_config(text))
    assert result.exit_code == 2
    assert "tflc.toml" in result.stderr
    assert words in result.stderr


def test_sizes():
    sizes = {"300000": 300_000, 7: 7, "300kB": 300_000, " 256 KiB ": 262_144, "1.5mb": 1_500_000, "9B": 9, 3e5: 300_000}
    assert {text: byte_count(text) for text in sizes} == sizes
    for text in ("1.5", "-1", "1,000", "256K", "", True):
        with pytest.raises(ValueError, match="256KiB"):
            byte_count(text)


def test_help_has_every_flag_under_a_heading_and_imports_only_click():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "convert", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(option.spelling[2:] in done.stdout for option in declared(CommandOptions).values())
    assert [line[:-1] for line in done.stdout.splitlines() if line[:-1] in GROUPS] == list(GROUPS)
    lines = done.stderr.splitlines()
    after_start = lines[max(index for index, line in enumerate(lines) if line.endswith("| site")) + 1 :]
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in after_start}
    assert imported - sys.stdlib_module_names - {"org"} == {"click", "tflc"}  # `copy` looks for Jython's package


@pytest.mark.parametrize(
    ("words", "offer"),
    [("conv", "plain,convert"), ("convert --max-s", "plain,--max-size"), ("convert --quantize fl", "plain,float16")],
)
def test_shell_completion(words, offer):
    environment = {
        "_TFLC_COMPLETE": "bash_complete",
        "COMP_WORDS": f"tflc {words}",
        "COMP_CWORD": str(len(words.split())),
    }
    assert run(env=environment, prog_name="tflc").stdout.split() == [offer]


def test_a_type_checker_knows_the_keywords(tmp_path):
    lines = [
        "import tflc",
        "size: int = tflc.convert('m', output='o', quantize='float16', max_size='1MB', signature=['a']).size",
        "tflc.convert('m', 'o', quantize='int3')",
        "tflc.convert('m', 'o', quantise='float16')",
        "tflc.konvert('m', 'o')",
    ]
    (tmp_path / "use.py").write_text("\n".join(lines))
    (tmp_path / "tflc").symlink_to(Path(tflc.__file__).parent)
    (tmp_path / "pyrightconfig.json").write_text('{"typeCheckingMode": "basic", "include": ["use.py"]}')
    command = [sys.executable, "-m", "basedpyright", "--outputjson", "--pythonpath", sys.executable]
    found = json.loads(subprocess.run(command, capture_output=True, cwd=tmp_path).stdout)["generalDiagnostics"]
    assert {each["range"]["start"]["line"] for each in found if each["severity"] == "error"} == {2, 3, 4}
