"""The wheel as a user gets it: built from a clean copy, and installed outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
NOT_SOURCE = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    # Building in place would let an earlier build's leftovers into the wheel.
    return shutil.copytree(ROOT, tmp_path_factory.mktemp("packaging") / "a-checkout", ignore=NOT_SOURCE)


@pytest.fixture(scope="module")
def wheel(checkout):
    # `build` makes the wheel from the source archive, so this covers both.
    python("-m", "build", "--no-isolation", "--outdir", checkout.parent, checkout, cwd=checkout.parent)
    [path] = checkout.parent.glob("*.whl")
    return path


def test_wheel_holds_all_the_source_and_data_and_nothing_else(checkout, wheel):
    packages = [
        path.parent for path in checkout.glob("*/__init__.py") if path.parent.name not in {"tests", "benchmarks"}
    ]
    source = [checkout / "py.typed", *checkout.glob("*.py"), *(path for top in packages for path in top.rglob("*"))]
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if not name.partition("/")[0].endswith(".dist-info")}
    assert shipped == {f"tflc/{path.relative_to(checkout).as_posix()}" for path in source if path.is_file()}


def test_installed_wheel_converts_the_example_without_tensorflow(wheel, tmp_path):
    installed, converted = tmp_path / "installed", tmp_path / "digits.tflite"
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", installed, wheel, cwd=tmp_path)

    # -S skips the hook of the editable install, which would supply whatever the wheel lacks.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(installed), *site.getsitepackages()])}
    command = [installed / "bin" / "tflc", "convert", ROOT / "examples" / "digits", "-o", converted]
    log = python("-S", "-X", "importtime", *command, cwd=tmp_path, env=environment).stderr
    imported = {line.split()[-1].partition(".")[0] for line in log.splitlines() if line.startswith("import time:")}
    assert "tflc" in imported
    assert imported.isdisjoint({"tensorflow", "keras", "tf_keras"})

    predictions = python(ROOT / "examples" / "classify_digits.py", converted, cwd=tmp_path).stdout.splitlines()
    assert [line.partition(" (")[0] for line in predictions] == [f"digit {n}: predicted {n}" for n in range(10)]
