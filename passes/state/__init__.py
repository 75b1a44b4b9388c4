"""What a model keeps between calls: variables and tables."""

from . import tables as tables
from . import variables as variables
