"""Refusing ops: the report, and the cuts and flags that would convert the rest."""
