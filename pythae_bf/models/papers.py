"""The capabilities of the two papers' models: whom to cite, and how a capacity can fail."""

import math
from collections.abc import Sequence
from typing import Any

from pythae_bf.api import Capabilities, Findings

_EMPTY_CAPACITY = (
    "The model collapsed: it reconstructs no better than the mean does, and meets its capacity "
    "with KL that carries no information. That happens when model.beta is above the data's largest "
    "variance while the capacity is still near 0. Divide model.beta by 10, or leave the model out "
    "to get the default."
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
