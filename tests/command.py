"""Running the command, in this process or in its own."""

import gc
import sys
from pathlib import Path

from click.testing import CliRunner
from tflc import cli

ROOT = Path(__file__).parent.parent
DIGITS = ROOT / "examples" / "digits"
COMMAND = [sys.executable, "-c", "from tflc.cli import main; main(prog_name='tflc')"]


def run(*arguments, **options):
    try:
        return CliRunner().invoke(cli.main, list(map(str, arguments)), catch_exceptions=False, **options)
    finally:  # the command expects its process to end
        gc.unfreeze()
        gc.enable()
