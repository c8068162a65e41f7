"""Views: several kinds of features that were measured on the same rows, as genes and antibodies."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from pythae_bf._utils.messages import listed, quoted, suggest
from pythae_bf.errors import DataError
from pythae_bf.io.formats.arrays import read_matrix
from pythae_bf.io.options import DataOptions
from pythae_bf.io.table import Table, unique_names
from pythae_bf.notices import Notice, advise

ALL = "all"
_GENES = re.compile("gene expression|gex|rna", re.IGNORECASE)


def choose_views(
    views: Iterable[str], source: str, options: DataOptions
) -> tuple[list[str], list[str]]:
    """The views to read, in the source's order, and a step that tells of the choice.

    They are those that `views` or `key` names. By default it is gene expression alone if the source
    has that, and otherwise all.
    """
    offered = [*dict.fromkeys(views)]
    wanted = options.views or [view for view in offered if view == options.key]
    if wanted == [ALL] or len(offered) == 0:
        wanted = offered
    for view in wanted:
        if view not in offered:
            raise DataError(f"{source} has no view {view!r}. {suggest(view, offered)}")
    wanted = wanted or [*filter(_GENES.fullmatch, offered)][:1] or offered
    chosen = [view for view in offered if view in wanted]
    if len(offered) < 2:
        return chosen, []
    if chosen == offered:
        finding = f"The views {listed(chosen)} were read together."
        advice = advise("To read only some, pass {}.", views=chosen[:1])
    else:
        read = f"{listed(chosen)} {'were' if chosen[1:] else 'was'} read"
        finding = f"The data has the views {listed(offered)}, and only {read}."
        advice = advise(
            "To analyse them together, pass {}, or list the views that you want in place of 'all'.",
            views=[ALL],
        )
    return chosen, [Notice(finding, advice, code="part")]


def read_views(
    matrix: Any, names: Sequence[str], views: Sequence[str], source: str, options: DataOptions
) -> Table:
    """A table of the chosen views of a matrix. Repeated names are numbered as scanpy does.

    Parameters
    ----------
    matrix : array or sparse matrix
        (rows, features).
    names, views : sequence of str
        The name and the view of each feature. Either may be empty.
    source, options : str and DataOptions
        The name for messages, and the data section.
    """
    chosen, steps = choose_views(views, source, options)
    table = read_matrix(matrix, source, options)
    kept = [j for j, view in enumerate(views) if view in chosen]
    if len(kept) < len(views):
        table = read_matrix(table.numbers[:, kept], source, options)
        names, views = names and [names[j] for j in kept], [views[j] for j in kept]
    if names:
        table.rename(unique_names(names, source, steps, as_scanpy=True))
    table.views = dict(zip(table.names, views, strict=False))
    table.steps += steps
    return table


def require_views(table: Table, options: DataOptions) -> None:
    """Raise if the options name views, and the source has none."""
    asked = options.view_column or next((view for view in options.views if view != ALL), None)
    if asked and not table.views:
        raise DataError(
            f"{table.source} has no views, so {quoted(asked)} cannot be found. Views are the "
            "modalities of an h5mu file, the feature types of a 10x file, or the values of a "
            "column that describes the features.",
            advise("Name that column with {}.", view_column=None),
        )
