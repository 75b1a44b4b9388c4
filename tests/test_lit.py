"""The pass tests in lit/. Each is a .mlir file whose comments say what to run and what to expect.

// RUN: tflc opt %s --PASS | filecheck %s      a pipe of these two commands; `not` and `2>&1` work as in lit
// ORACLE: tensorflow func.func(PASS)          upstream must make the same of each part between `// -----` lines
// DIFFERS: why                                but not of this part; docs/opt.md gives the difference
"""

import re
import shlex
from pathlib import Path

import pytest
from command import run
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options
from pass_oracles import outcomes

FILES = sorted(Path(__file__).with_name("lit").glob("*.mlir"))


def directives(keyword):
    return [
        pytest.param(file, line, id=f"{file.stem}-{index}")
        for file in FILES
        for index, line in enumerate(re.findall(rf"^// {keyword}: (.*)", file.read_text(), re.MULTILINE), 1)
    ]


def run_command(words, given, scratch):
    """What the command hands to the next in the pipe."""
    should_fail, joins_errors = words[0] == "not", words[-1] == "2>&1"
    program, *arguments = words[should_fail : len(words) - joins_errors]
    if program.lower() == "filecheck":
        scratch.write_text(given)
        status = Matcher.from_opts(parse_argv_options([program, "--input-file", str(scratch), *arguments])).run()
        assert (status != 0) == should_fail, given
        return ""
    assert program == "tflc"
    result = run(*arguments, input=given)
    assert (result.exit_code != 0) == should_fail, result.output
    return result.output if joins_errors else result.stdout


@pytest.mark.parametrize(("file", "line"), directives("RUN"))
def test_run(file, line, tmp_path):
    text = ""
    for command in line.split(" | "):
        places = {"%s": file, "%S": file.parent, "%t": tmp_path / "scratch"}
        words = [re.sub("%[sSt]", lambda name: str(places[name[0]]), word) for word in shlex.split(command)]  # noqa: B023
        text = run_command(words, text, tmp_path / "piped")


@pytest.mark.parametrize(("file", "line"), directives("ORACLE"))
def test_upstream_agrees(file, line):
    oracle, _, pipeline = line.partition(" ")
    parts = [part for part in file.read_text().split("// -----\n") if "expected-error" not in part]
    faults = []
    for part, (ours, theirs) in zip(parts, outcomes(oracle, parts, pipeline), strict=True):
        if "// DIFFERS:" in part and ours == theirs:
            faults.append(f"upstream agrees; remove the DIFFERS line, and the difference from the docs:\n{ours}")
        elif "// DIFFERS:" not in part and ours != theirs:
            faults.append(f"we make\n{ours}and upstream\n{theirs}")
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def test_every_file_runs_something():
    assert {each.values[0] for each in directives("RUN")} == set(FILES)


def test_a_check_that_does_not_hold_fails(tmp_path):
    checks = tmp_path / "checks.mlir"
    checks.write_text("// CHECK: tfl.add\n")
    with pytest.raises(AssertionError):
        run_command(["filecheck", str(checks)], "tfl.mul\n", tmp_path / "piped")
