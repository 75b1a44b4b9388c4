"""Shardy's annotations, which JAX leaves in StableHLO."""

from .stablehlo import custom_form

__all__ = ["custom_form"]
