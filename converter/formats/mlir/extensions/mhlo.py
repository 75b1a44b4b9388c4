"""MHLO, whose ops are written as StableHLO's are."""

from .stablehlo import custom_form

__all__ = ["custom_form"]
