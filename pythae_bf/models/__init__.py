"""Our Pythae models, and the parts from which to write another."""

from pythae_bf.models.additive_vae import AdditiveVAE, AdditiveVAEConfig
from pythae_bf.models.base import BaseVAE
from pythae_bf.models.batch import Batch
from pythae_bf.models.bf_cvae import BfCVAE, BfCVAEConfig
from pythae_bf.models.bf_vae import BfVAE, BfVAEConfig
from pythae_bf.models.config import BaseVAEConfig
from pythae_bf.models.control_vae import ControlVAE, ControlVAEConfig
from pythae_bf.models.controller import PIDController
from pythae_bf.models.dip_vae import DIPVAE, DIPVAEConfig
from pythae_bf.models.discriminator import TCDiscriminator
from pythae_bf.models.distributions import DiagonalNormal, Discrete, PointMass
from pythae_bf.models.gcvae import GCVAE, GCVAEConfig
from pythae_bf.models.samplers import BatchSampler, FactorPairs, Groups, Labelled
from pythae_bf.models.staged_vae import StagedVAE, StagedVAEConfig
from pythae_bf.models.step import Progress, Step, Term
from pythae_bf.models.training_data import TrainingData

__all__ = [
    "DIPVAE",
    "GCVAE",
    "AdditiveVAE",
    "AdditiveVAEConfig",
    "BaseVAE",
    "BaseVAEConfig",
    "Batch",
    "BatchSampler",
    "BfCVAE",
    "BfCVAEConfig",
    "BfVAE",
    "BfVAEConfig",
    "ControlVAE",
    "ControlVAEConfig",
    "DIPVAEConfig",
    "DiagonalNormal",
    "Discrete",
    "FactorPairs",
    "GCVAEConfig",
    "Groups",
    "Labelled",
    "PIDController",
    "PointMass",
    "Progress",
    "StagedVAE",
    "StagedVAEConfig",
    "Step",
    "TCDiscriminator",
    "Term",
    "TrainingData",
]
