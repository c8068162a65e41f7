"""Dirty block-sparse regression with smooth terms, for features that follow a latent in a curve."""

from pythae_bf.api import Evaluator, hookimpl
from pythae_bf_plugins.dbsr_additive.evaluator import DbsrAdditive

__all__ = ["DbsrAdditive"]


@hookimpl
def register_evaluators() -> list[type[Evaluator]]:
    return [DbsrAdditive]
