"""Importing this module defines every record of the two dialects."""

from . import calls as calls
from . import elementwise as elementwise
from . import indexing as indexing
from . import integers as integers
from . import linear as linear
from . import reductions as reductions
from . import shapes as shapes
from . import sorting as sorting
from . import windows as windows
from .dialect import record_named

__all__ = ["record_named"]
