"""The capabilities of the papers' models: whom to cite, and how a capacity can fail."""

import math
from collections.abc import Sequence
from typing import Any

from pythae_bf.api import Capabilities, Findings

_EMPTY_CAPACITY = (
    "The model collapsed: it reconstructs no better than the mean does, and its KL reaches the "
    "capacity without carrying any information. That happens when model.beta is above the data's "
    "largest variance while the capacity is still near 0. Divide model.beta by 10, or leave the "
    "model out to get the default."
)


class CapacityCapabilities(Capabilities):
    def diagnose(self, model: Any, findings: Findings) -> Sequence[str]:
        """A capacity can be met by shifting all codes alike, so the KL hides this collapse."""
        no_better = math.isclose(findings.relative_error or 0, 1, rel_tol=0.02)
        return [_EMPTY_CAPACITY] * bool(model.model_config.C and max(findings.in_use) and no_better)


class BfVAECapabilities(CapacityCapabilities):
    citation = "Lang et al., 2026"


class GCVAECapabilities(Capabilities):
    citation = "Ezukwoke et al., 2022"


class ControlVAECapabilities(Capabilities):
    citation = "Shao et al., 2020"
    references = {
        citation: "Shao, H., Yao, S., Sun, D., Zhang, A., Liu, S., Liu, D., Wang, J., & "
        "Abdelzaher, T. (2020). ControlVAE: Controllable variational autoencoder. ICML 2020."
    }


class DIPVAECapabilities(Capabilities):
    citation = "Kumar et al., 2018"
    references = {
        citation: "Kumar, A., Sattigeri, P., & Balakrishnan, A. (2018). Variational inference of "
        "disentangled latent concepts from unlabeled observations. ICLR 2018."
    }
