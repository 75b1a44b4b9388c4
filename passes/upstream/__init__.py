"""Upstream's names for passes. Where we have the logic already, a name is an entry into it.

Each module here only registers: what a pass needs is imported when it runs.
"""

from importlib import import_module
from pkgutil import iter_modules

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
