"""The `tflc` command: flags in, exit codes out."""

import click

from .commands.common import reporting_errors
from .commands.convert import convert
from .commands.inspect import inspect
from .commands.listings import ops, passes
from .commands.opt import opt
from .commands.tflite_convert import tflite_convert
from .commands.verify import verify


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        with reporting_errors():  # also while a command shows its result
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="tflc", message="%(prog)s %(version)s")
def main() -> None:
    """Convert TensorFlow models to TFLite and MLIR."""


main.add_command(convert)
main.add_command(inspect)
main.add_command(verify)
main.add_command(opt)
main.add_command(passes)
main.add_command(ops)
main.add_command(tflite_convert)
