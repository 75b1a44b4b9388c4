"""Seeded random graphs, converted by the whole pipeline and compared with eager TensorFlow.

`python -m random_graphs 5000`, run in tests/, tries that many. To cover a new op or pattern, add a motif.
"""

from . import motifs, networks, rewrites  # noqa: F401 - importing them lists their motifs
from .checking import describe, fault_in, shrink
from .graph import MOTIFS, generate

__all__ = ["MOTIFS", "describe", "fault_in", "generate", "shrink"]
