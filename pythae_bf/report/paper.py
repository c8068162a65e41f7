"""What the report's sections for a paper show."""

from typing import Any

import numpy as np

from pythae_bf.report.methods import methods
from pythae_bf.results.format import SALIENT, Results
from pythae_bf.results.frames import correlation_intervals, factor_frame, feature_frame

_MOST_PAIRS = 10


def paper_section(results: Results) -> dict[str, Any]:
    """The values of `study/paper.html` and `study/statistics.html`."""
    values: dict[str, Any] = {"methods": methods(results), "scales": [], "factor_correlations": []}
    if (found := results.psychometrics) is not None:
        features, factors = feature_frame(results), factor_frame(results)
        leads, crossing = np.array(found.leads), np.array(found.cross_loading)
        for place, k in enumerate(results.informative):
            sizes = np.abs(results.loadings[k])
            own = np.flatnonzero((leads == k) | (crossing & (sizes >= SALIENT)))
            lines = [
                {
                    "feature": results.features[j],
                    "loading": results.loadings[k, j],
                    "interval": results.intervals and [*results.intervals.loadings[:, place, j]],
                    "belongs_to": None if leads[j] == k else results.names[leads[j]],
                    "communality": features["communality"].iloc[j],
                }
                for j in own[np.lexsort((-sizes[own], leads[own] != k))]
            ]
            values["scales"].append({**factors.iloc[k], "name": results.names[k], "lines": lines})
        values["unplaced"] = [results.features[j] for j in np.flatnonzero(leads < 0)]
    if (intervals := results.intervals) is not None:
        pairs = correlation_intervals(results, intervals)
        largest = pairs.sort_values("estimate", key=np.abs, ascending=False).head(_MOST_PAIRS)
        values["factor_correlations"] = list(largest.itertuples())
    return values
