"""The rows that the report's scatter plot shows, and what it can colour them by.

These keys join those of `views.npz`:

- `sample_rows`: (rows,) positions in `latents.csv`.
- `annotation{i}_name` and `annotation{i}_values`: (rows,) numbers, with NaN in the gaps. Those of a
  category are positions in `annotation{i}_levels`.
"""

import numpy as np
import pandas as pd

from pythae_bf.data import Dataset
from pythae_bf.data.columns.types import names_individuals
from pythae_bf.data.preprocessing.resampling import across_parts
from pythae_bf.evaluation.views import Views

_MOST_ROWS = 10_000
_MOST_ANNOTATIONS = 200
_MOST_CELLS = 400_000


def row_sample(dataset: Dataset) -> Views:
    """A random sample, with its conditions and annotations. Many of those leave fewer rows."""
    columns = [*dict([*dataset.conditions.items(), *dataset.annotations.items()]).items()]
    columns = [
        (name, column)
        for name, column in columns[:_MOST_ANNOTATIONS]
        if column.dtype.kind == "f" or not names_individuals(str(name), column)
    ]
    size = min(_MOST_ROWS, _MOST_CELLS // max(len(columns), 1))
    rows = across_parts(len(dataset), size)
    views: Views = {"sample_rows": rows}
    for i, (name, column) in enumerate(columns):
        cells = column.iloc[rows]
        if isinstance(cells.dtype, pd.CategoricalDtype):
            cells = cells.cat.remove_unused_categories()
            views[f"annotation{i}_levels"] = np.array(cells.cat.categories, dtype=str)
            cells = cells.cat.codes.where(cells.notna())
        views[f"annotation{i}_name"] = np.array(str(name))
        views[f"annotation{i}_values"] = cells.to_numpy(float)
    return views
