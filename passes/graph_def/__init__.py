"""Passes for a GraphDef as the output, which rewrite tf ops into tf ops."""

from . import batch_norms as batch_norms
from . import grouped_convolutions as grouped_convolutions
