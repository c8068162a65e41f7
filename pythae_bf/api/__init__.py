"""Everything that a plugin needs, apart from the model base classes in `pythae_bf.models`."""

from pythae_bf._utils.messages import counted, listed, quoted, suggest
from pythae_bf.api.alignment import Aligner, Latents, row_correlations
from pythae_bf.api.arrays import BoolArray, FloatArray, IntArray
from pythae_bf.api.capabilities import Capabilities, FactorCounts, FactorSolution, Findings
from pythae_bf.api.columns import WIDE_TABLE_COLUMNS, Columns
from pythae_bf.api.component import Component
from pythae_bf.api.datasets import NamedDataset, Observations
from pythae_bf.api.descriptions import Description
from pythae_bf.api.design import Dependence, Design, Tie
from pythae_bf.api.evaluation import AlignedSeeds, Evaluation, Evaluator, Need, Seed, Skipped
from pythae_bf.api.hooks import API_VERSION, hookimpl
from pythae_bf.api.latent import Adapter, Codes, LatentModel, LinearHead, Posterior
from pythae_bf.api.likelihoods import Likelihood
from pythae_bf.api.loggers import LoggedSeed, Logger
from pythae_bf.api.lssi import Lssi, lssi
from pythae_bf.api.models import DataShape, Defaults, ModelSpec, Network
from pythae_bf.api.readers import Reader
from pythae_bf.api.rotations import Axes, LatentSpace, Rotation
from pythae_bf.api.rows import Condition, Factors, FactorSampler, Rows, RowStore, Subset
from pythae_bf.errors import ConfigError, DataError, UserError, import_extra
from pythae_bf.notices import Advice, Notice, advise

__all__ = [
    "API_VERSION",
    "WIDE_TABLE_COLUMNS",
    "Adapter",
    "Advice",
    "AlignedSeeds",
    "Aligner",
    "Axes",
    "BoolArray",
    "Capabilities",
    "Codes",
    "Columns",
    "Component",
    "Condition",
    "ConfigError",
    "DataError",
    "DataShape",
    "Defaults",
    "Dependence",
    "Description",
    "Design",
    "Evaluation",
    "Evaluator",
    "FactorCounts",
    "FactorSampler",
    "FactorSolution",
    "Factors",
    "Findings",
    "FloatArray",
    "IntArray",
    "LatentModel",
    "LatentSpace",
    "Latents",
    "Likelihood",
    "LinearHead",
    "LoggedSeed",
    "Logger",
    "Lssi",
    "ModelSpec",
    "NamedDataset",
    "Need",
    "Network",
    "Notice",
    "Observations",
    "Posterior",
    "Reader",
    "Rotation",
    "RowStore",
    "Rows",
    "Seed",
    "Skipped",
    "Subset",
    "Tie",
    "UserError",
    "advise",
    "counted",
    "hookimpl",
    "import_extra",
    "listed",
    "lssi",
    "quoted",
    "row_correlations",
    "suggest",
]
