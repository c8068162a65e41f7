"""Readers of particular tools."""

from pythae_bf.api import Reader, hookimpl


@hookimpl
def register_readers() -> list[type[Reader]]:
    from pythae_bf_plugins.readers.biom import Biom
    from pythae_bf_plugins.readers.cell_matrices import CellHdf5, MatrixMarket
    from pythae_bf_plugins.readers.gene_tables import GeneTables
    from pythae_bf_plugins.readers.mass_spectrometry import MassSpectrometry
    from pythae_bf_plugins.readers.nifti import Nifti
    from pythae_bf_plugins.readers.orange import Orange
    from pythae_bf_plugins.readers.sample_files import SampleFiles
    from pythae_bf_plugins.readers.survey_columns import SurveyColumns
    from pythae_bf_plugins.readers.surveys import Surveys

    # The last is asked first.
    return [
        SampleFiles,
        Nifti,
        Biom,
        MatrixMarket,
        CellHdf5,
        Orange,
        MassSpectrometry,
        GeneTables,
        SurveyColumns,
        Surveys,
    ]
