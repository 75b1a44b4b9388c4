"""The op records, one file a family. Importing this package fills the `tf` and `tfl` dialects."""

from importlib import import_module
from pkgutil import iter_modules

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
