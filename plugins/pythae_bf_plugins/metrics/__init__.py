"""Disentanglement scores of posterior means, most as disentanglement_lib defines them."""

from pythae_bf.api import Evaluator, hookimpl
from pythae_bf_plugins.metrics.infomec import InfoMec
from pythae_bf_plugins.metrics.information import Jemmig, Mig, Modularity
from pythae_bf_plugins.metrics.interventions import Higgins, KimMnih
from pythae_bf_plugins.metrics.prediction import Dci, Sap
from pythae_bf_plugins.metrics.ranks import Lssi0, Mcc, Udr

__all__ = [
    "Dci",
    "Higgins",
    "InfoMec",
    "Jemmig",
    "KimMnih",
    "Lssi0",
    "Mcc",
    "Mig",
    "Modularity",
    "Sap",
    "Udr",
]


@hookimpl
def register_evaluators() -> list[type[Evaluator]]:
    return [Mig, Modularity, Jemmig, Sap, Dci, InfoMec, Mcc, Lssi0, Higgins, KimMnih, Udr]
