"""Element types that LiteRT cannot compute in: half and double precision, and complex numbers."""

from . import precision as precision
from . import split_complex as split_complex
