"""Dependence that is no factor: between rows, and between columns that are tied by construction."""
