"""Whole jobs, from paths to results. The commands and the public Python names stand on these."""

from ..options import Options
from ..passes.context import Observer
from .conversion import Interface, Result, convert
from .files import select

__all__ = ["Interface", "Observer", "Options", "Result", "convert", "select"]
