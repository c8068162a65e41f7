"""The data that each stored folder was made from."""

import numpy as np

from tests.study.tiny import two_factors


def data_of(name):
    if "images" in name:
        return spots()
    table = two_factors(60 if name == "v2-default" else 40)
    if "typed" in name:
        table = table.assign(a1=table["a1"].round(), b2=(table["b2"] > -3).astype(int))
    if name == "v2-default":
        table.loc[7, "b3"] = 98765
        table["site"] = ["north", "south"] * 30
        table.insert(0, "email", [f"person{i}@clinic.example" for i in range(60)])
    return table


def spots():
    """A round spot that moves across and down."""
    x, y = np.random.default_rng(0).uniform(2, 6, (2, 80, 1, 1))
    return np.exp(-((np.arange(8) - x) ** 2 + (np.arange(8)[:, None] - y) ** 2) / 4).astype("f4")
