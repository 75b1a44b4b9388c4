"""The source's import rules, checked by reading it, so that imports inside functions count too."""

import ast
import tomllib
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path
from sys import stdlib_module_names
from typing import NamedTuple

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent

# Each top-level part of the package, and the others that it may import.
MAY_IMPORT = {
    "cli": {"commands"},
    "commands": {"api", "options", "report", "passes", "converter", "schemas"},
    "__init__": {"api", "passes", "converter", "schemas"},
    "rewriting": {"passes", "converter"},
    "api": {"report", "options", "passes", "converter", "schemas"},
    "options": {"converter"},
    "report": {"converter", "schemas"},
    "passes": {"converter", "schemas"},
    "converter": {"schemas"},
    "schemas": set(),
}
FORMATS = {path.parent.name for path in ROOT.glob("converter/formats/*/__init__.py")}
TENSORFLOW = {"tensorflow", "keras", "tf_keras"}
# Run by a developer, and imported by no other module.
SCHEMA_GENERATOR = "tflc.schemas.generate"


class Import(NamedTuple):
    importer: str
    target: str
    relative: bool
    deferred: bool

    @property
    def library(self):
        return self.target.partition(".")[0]


def read_imports(importer, source):
    tree = ast.parse(source)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    deferred = {node for function in functions for node in ast.walk(function)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (Import(importer, alias.name, False, node in deferred) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), importer.rpartition(".")[0])
            yield from (
                Import(importer, f"{base}.{name.name}", node.level > 0, node in deferred) for name in node.names
            )


def broken_rule(found):
    """Return the rule that an import breaks, or None."""
    if found.library in TENSORFLOW and not found.deferred and found.importer != SCHEMA_GENERATOR:
        return "TensorFlow is imported only inside the function that needs it"
    if found.library != "tflc":
        return None
    if not found.relative:
        return "source uses relative imports"
    _, layer, *inside = found.importer.split(".")
    _, target_layer, *target_inside = found.target.split(".")
    if target_layer != layer and target_layer in MAY_IMPORT and target_layer not in MAY_IMPORT[layer]:
        return "imports run one way"
    if layer == target_layer == "converter":
        match inside, target_inside:
            case ["ir", *_], ["ops" | "formats" | "runtime", *_]:
                return "ir imports nothing that is built on it"
            case ["formats", own, *_], ["formats", other, *_] if own != other and {own, other} <= FORMATS:
                return "no format imports another"
    return None


@pytest.fixture(scope="module")
def source_imports():
    paths = [*ROOT.glob("*.py"), *(path for layer in MAY_IMPORT for path in (ROOT / layer).rglob("*.py"))]
    modules = {".".join(["tflc", *path.relative_to(ROOT).with_suffix("").parts]): path for path in paths}
    return [found for module, path in modules.items() for found in read_imports(module, path.read_bytes())]


def test_every_top_level_module_and_package_has_a_layer():
    parts = {path.stem for path in ROOT.glob("*.py")} | {path.parent.name for path in ROOT.glob("*/__init__.py")}
    assert parts - {"tests", "benchmarks"} - set(MAY_IMPORT) == set()


def test_source_keeps_the_import_rules(source_imports):
    faults = [f"{found.importer} -> {found.target}: {rule}" for found in source_imports if (rule := broken_rule(found))]
    assert faults == []


def test_every_imported_library_is_declared(source_imports):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {canonicalize_name(Requirement(line).name) for line in project["dependencies"]}
    for extra in ("images", "stablehlo"):
        declared |= {canonicalize_name(Requirement(line).name) for line in project["optional-dependencies"][extra]}
    providers = packages_distributions()
    libraries = {found.library for found in source_imports} - stdlib_module_names - TENSORFLOW - {"tflc"}
    assert {name for name in libraries if declared.isdisjoint(map(canonicalize_name, providers[name]))} == set()


@pytest.mark.parametrize(
    ("importer", "source", "allowed"),
    [
        ("commands.convert", "from ..report import summary", True),
        ("report.page", "from .. import api", False),
        ("report.summary", "from ..converter.ir import Module", True),
        ("passes.fold", "from ..converter import ir", True),
        ("passes.fold", "from tflc.converter import ir", False),
        ("converter.ops.conv", "def f():\n from ...passes import fold", False),
        ("schemas.__init__", "from ..converter import ir", False),
        ("converter.ops.conv", "from ..ir import Op", True),
        ("converter.ir.__init__", "from .. import ops", False),
        ("converter.formats.mlir.writer", "from .types import spell", True),
        ("converter.formats.mlir.writer", "from ..tflite.writer import write", False),
        ("converter.runtime.oracle", "import tensorflow as tf", False),
        ("converter.runtime.oracle", "def f():\n import tensorflow as tf", True),
        ("converter.formats.__init__", "from .tensorflow import read", True),
    ],
)
def test_the_rules_tell_good_imports_from_bad(importer, source, allowed):
    [found] = read_imports(f"tflc.{importer}", source)
    assert (broken_rule(found) is None) == allowed
