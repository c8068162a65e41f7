"""Exploratory factor analysis as plain functions of arrays, which the default model starts from."""
