"""CHLO, whose ops are written as StableHLO's are."""

from .stablehlo import bind, custom_form

__all__ = ["bind", "custom_form"]
