"""Reading SavedModels, GraphDefs, MetaGraphs and Keras files. Only the last need TensorFlow."""

from .reader import read_model
from .selection import InputTensor, Selection, Source

__all__ = ["InputTensor", "Selection", "Source", "read_model"]
