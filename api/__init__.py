"""Whole jobs, from paths to results. The commands and the public Python names stand on these."""

from ..passes.context import Observer
from .conversion import Interface, Options, Result, convert

__all__ = ["Interface", "Observer", "Options", "Result", "convert"]
