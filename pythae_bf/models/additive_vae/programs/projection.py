"""The encoder of programs, which projects the informative features, and the counts' likelihood."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution, NegativeBinomial, Normal, constraints

from pythae_bf.models.additive_vae.programs.analysis import Programs
from pythae_bf.models.additive_vae.programs.batches import ANCHORS
from pythae_bf.models.additive_vae.programs.components import depth_terms
from pythae_bf.stats import WideTable, least_size

_RIDGE = 0.01
"""Where nearly all features of a program are missing, its score falls to 0."""
_LEAST_RATE = 1e-3
"""Of a feature's mean count. A straight line can pass below 0, and an expected count cannot."""
_BUFFERS = (
    *("counts", "views", "depths", "least", "count_centre", "count_scale", "usual", "dispersion"),
    *(
        "features",
        "bounds",
        "baseline",
        "trace",
        "unit",
        "directions",
        "offsets",
        "shrunken",
        "sd",
        "anchors",
    ),
)


class Projection(nn.Module):
    """Its buffers are those of a `WideTable` and its `Programs`. They take their sizes from these.

    A count is `count_centre` + `count_scale` x, and `usual` is its mean.
    """

    counts: Tensor
    views: Tensor
    depths: Tensor
    least: Tensor
    count_centre: Tensor
    count_scale: Tensor
    usual: Tensor
    dispersion: Tensor
    """Of each count's negative binomial: its variance is mean + dispersion mean^2."""
    features: Tensor
    bounds: Tensor
    baseline: Tensor
    trace: Tensor
    unit: Tensor
    directions: Tensor
    offsets: Tensor
    shrunken: Tensor
    sd: Tensor
    anchors: Tensor
    """The components of some training rows, onto which a new batch is laid."""

    def __init__(self, features: int) -> None:
        super().__init__()
        for name in _BUFFERS:
            self.register_buffer(name, torch.zeros(0))
        self.counts = torch.zeros(features, dtype=torch.bool)

    @property
    def is_fitted(self) -> bool:
        return self.sd.numel() > 0

    def set_depths(self, table: WideTable) -> None:
        columns = table.rows.columns
        units = (columns.center, columns.scale) if columns is not None else (0, 1)
        self._store(
            counts=table.counts,
            views=table.views,
            depths=table.depths,
            least=least_size(table.depths),
            count_centre=np.where(table.counts, units[0], 0),
            count_scale=np.where(table.counts, units[1], 1),
            usual=table.moments[0] * table.counts,
        )

    def set_programs(self, table: WideTable, found: Programs) -> None:
        source, scores = found.source, found.components @ found.shrunken
        has_levels = any(one.levels for one in table.rows.condition_layout)
        self._store(
            **{
                name: getattr(source, name)
                for name in ("features", "bounds", "baseline", "trace", "unit")
            },
            **{name: getattr(found, name) for name in ("directions", "offsets", "shrunken")},
            sd=np.sqrt((1 - scores.var(axis=0)).clip(1e-3)),
            anchors=found.components[: ANCHORS * has_levels],
        )

    def sizes(self, x: Tensor, observed: Tensor | None) -> Tensor:
        """(rows, views): each row's size factors, from the counts that it has."""
        has_depth = self.depths.any(dim=0)
        if observed is None:
            weights = self.depths * self.count_scale[:, None]
            totals = torch.addmm(self.count_centre @ self.depths, x, weights)
            return torch.maximum(totals, self.least).where(has_depth, 1)
        if not observed.view(torch.uint8).max():  # as in decoding; `any` is ten times slower
            return x.new_ones(len(x), len(has_depth))
        counts = torch.addcmul(self.count_centre, x, self.count_scale) * observed
        totals, usual = (own @ self.depths for own in (counts, self.usual * observed))
        return (torch.maximum(totals, self.least) / torch.maximum(usual, self.least)).where(
            has_depth, 1
        )

    def components(self, x: Tensor, conditions: Tensor | None, observed: Tensor | None) -> Tensor:
        """Where features are missing, the least-squares components of the others."""
        own, sizes = self.features, self.sizes(x, observed)
        values = torch.addcmul(
            self.count_centre[own], x.index_select(1, own), self.count_scale[own]
        )
        logs = (values.clamp(min=0) / sizes[:, self.views[own]]).log1p()
        values = logs.where(self.counts[own], values).clamp(*self.bounds) - self.baseline[0]
        values = values - depth_terms(sizes) @ self.trace
        if conditions is not None:
            values = values - conditions @ self.baseline[1:]
        if observed is None:
            found = (values * self.unit) @ self.directions
        else:
            seen = observed.index_select(1, own).to(x.dtype)
            found = (values * seen * self.unit) @ self.directions
            seen = seen[:1] if bool((seen == seen[:1]).all()) else seen
            grams = torch.stack([(self.directions.T * row) @ self.directions for row in seen])
            grams = grams + _RIDGE * (torch.eye(found.shape[1], device=x.device) - grams)
            found = torch.linalg.solve(grams, found[..., None])[..., 0]
        return found if conditions is None else found + conditions @ self.offsets

    def _store(self, **arrays: Any) -> None:
        for name, array in arrays.items():
            tensor = torch.from_numpy(np.array(array))
            setattr(self, name, tensor.float() if tensor.is_floating_point() else tensor)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        for name in _BUFFERS:
            if (stored := state_dict.get(prefix + name)) is not None:
                setattr(self, name, torch.empty_like(stored, device=self.counts.device))
        super()._load_from_state_dict(state_dict, prefix, *rest)


class CountsAndMeasurements(Distribution):
    """In the model's units: negative binomial counts at each row's depth, and normal others."""

    arg_constraints = {}
    support: Any = constraints.real

    def __init__(self, line: Tensor, sd: Tensor, sizes: Tensor, projection: Projection) -> None:
        super().__init__(line.shape, validate_args=False)
        self._line, self._sd, self._own = line, sd, projection
        rate = torch.addcmul(projection.count_centre, line, projection.count_scale)
        rate = torch.maximum(rate, _LEAST_RATE * projection.usual + 1e-9)
        self._rate = rate * (sizes if sizes.shape[1] == 1 else sizes[:, projection.views])

    @property
    def mean(self) -> Tensor:
        return self._joined(self._rate, self._line)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        return self._joined(*(part.sample(sample_shape) for part in self._parts()))

    def log_prob(self, value: Tensor) -> Tensor:
        (counts, others), own = self._parts(), self._own
        whole = torch.addcmul(own.count_centre, value, own.count_scale).round().clamp(min=0)
        return counts.log_prob(whole).where(own.counts, others.log_prob(value))

    def _parts(self) -> tuple[Distribution, Distribution]:
        logits = (self._rate * self._own.dispersion).log()
        counts = NegativeBinomial(1 / self._own.dispersion, logits=logits, validate_args=False)
        return counts, Normal(self._line, self._sd, validate_args=False)

    def _joined(self, counts: Tensor, others: Tensor) -> Tensor:
        own = self._own
        return ((counts - own.count_centre) / own.count_scale).where(own.counts, others)
