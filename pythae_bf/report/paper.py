"""What the report's section for a paper shows."""

from typing import Any

import numpy as np

from pythae_bf.report.methods import methods
from pythae_bf.report.summary import MOST_FACTORS
from pythae_bf.results.format import Results
from pythae_bf.results.frames import correlation_intervals, factor_frame, feature_frame

_MOST_PAIRS = 10


def paper_section(results: Results) -> dict[str, Any]:
    """The values of `study/paper.html`."""
    values: dict[str, Any] = {"methods": methods(results), "scales": [], "factor_correlations": []}
    if results.psychometrics is not None:
        features, factors = feature_frame(results), factor_frame(results)
        for name, factor in factors.iloc[results.informative[:MOST_FACTORS]].iterrows():
            own = features[features["factor"] == name]
            marked = {"reversed": own["reverse_keyed"], "crossing": own["cross_loading"]}
            lists = {key: list(own.index[mask]) for key, mask in marked.items()}
            values["scales"].append({**factor, "name": name, "size": len(own), **lists})
    if (intervals := results.intervals) is not None:
        pairs = correlation_intervals(results, intervals)
        largest = pairs.sort_values("estimate", key=np.abs, ascending=False).head(_MOST_PAIRS)
        values["factor_correlations"] = list(largest.itertuples())
        values["margin"] = float(np.median(np.ptp(intervals.loadings, axis=0))) / 2
    return values
