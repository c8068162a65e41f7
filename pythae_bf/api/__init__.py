"""Everything that a plugin needs, apart from the model base classes in `pythae_bf.models`.

Importing this module does not import torch.
"""

from pythae_bf.api.alignment import Aligner, Latents, row_correlations
from pythae_bf.api.arrays import BoolArray, FloatArray, IntArray
from pythae_bf.api.columns import Columns
from pythae_bf.api.component import Component
from pythae_bf.api.datasets import NamedDataset, Observations
from pythae_bf.api.evaluation import AlignedSeeds, Evaluation, Evaluator, Need, Seed, Skipped
from pythae_bf.api.hooks import API_VERSION, hookimpl
from pythae_bf.api.latent import Adapter, Codes, LatentModel, LinearHead, Posterior
from pythae_bf.api.likelihoods import Likelihood
from pythae_bf.api.loggers import LoggedSeed, Logger
from pythae_bf.api.lssi import Lssi, lssi
from pythae_bf.api.models import DataShape, Defaults, ModelSpec, Network
from pythae_bf.api.rows import Condition, Factors, FactorSampler, Rows, RowStore
from pythae_bf.api.structure import Dependence, Tie
from pythae_bf.errors import UserError, import_extra

__all__ = [
    "API_VERSION",
    "Adapter",
    "AlignedSeeds",
    "Aligner",
    "BoolArray",
    "Codes",
    "Columns",
    "Component",
    "Condition",
    "DataShape",
    "Defaults",
    "Dependence",
    "Evaluation",
    "Evaluator",
    "FactorSampler",
    "Factors",
    "FloatArray",
    "IntArray",
    "LatentModel",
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
    "Observations",
    "Posterior",
    "RowStore",
    "Rows",
    "Seed",
    "Skipped",
    "Tie",
    "UserError",
    "hookimpl",
    "import_extra",
    "lssi",
    "row_correlations",
]
