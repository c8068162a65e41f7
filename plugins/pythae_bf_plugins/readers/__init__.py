"""Readers of particular tools."""

from pythae_bf.api import Reader, hookimpl


@hookimpl
def register_readers() -> list[type[Reader]]:
    from pythae_bf_plugins.readers.cell_matrices import CellHdf5, MatrixMarket
    from pythae_bf_plugins.readers.gene_tables import GeneTables
    from pythae_bf_plugins.readers.surveys import Surveys

    return [MatrixMarket, CellHdf5, GeneTables, Surveys]
