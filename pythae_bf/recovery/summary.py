"""The benchmark's tables."""

import pandas as pd

from pythae_bf.recovery.families import FAMILIES
from pythae_bf.recovery.methods import BUILT_IN, KNOW_THE_COUNT


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Average a benchmark's results over the draws.

    Parameters
    ----------
    results : DataFrame
        What `run_benchmark` returns.

    Returns
    -------
    DataFrame
        By family and method: the number of ``draws``, the mean ``mcc``, how many draws gave the
        ``exact`` number of factors, and the mean ``cpu_seconds``.
    """
    marked = results.assign(
        exact=results["found"] == results["factors"], mcc=results["mcc"].astype(float)
    )
    summary = marked.groupby(["family", "method"]).agg(
        draws=("draw", "size"),
        mcc=("mcc", "mean"),
        exact=("exact", "sum"),
        cpu_seconds=("cpu_seconds", "mean"),
    )
    own = [name for name in results["method"].unique() if name not in BUILT_IN]
    order = pd.MultiIndex.from_product([FAMILIES, [*own, *BUILT_IN]], names=summary.index.names)
    return summary.loc[order[order.isin(summary.index)]]


def markdown(summary: pd.DataFrame) -> str:
    """`summarise`'s result as two tables, with a row for each family."""
    mcc = summary["mcc"].dropna().map("{:.3f}".format)
    counting = summary[~summary.index.get_level_values("method").isin(KNOW_THE_COUNT)]
    exact = counting["exact"].astype(str) + "/" + counting["draws"].astype(str)
    titled = {"Mean MCC": mcc, "Draws with the exact number of factors": exact}
    return "\n".join(f"{title}\n\n{_table(cells)}" for title, cells in titled.items() if len(cells))


def _table(cells: pd.Series) -> str:
    families, methods = (cells.index.unique(level) for level in ("family", "method"))
    wide = cells.unstack(fill_value="").loc[families, methods].reset_index()
    return as_markdown([list(wide), *wide.to_numpy().tolist()])


def as_markdown(rows: list[list[str]]) -> str:
    """The first row is the head."""
    lines = pd.DataFrame(rows)
    padded = lines.apply(lambda column: column.str.ljust(column.str.len().max()))
    head, *body = "| " + padded.agg(" | ".join, axis=1) + " |\n"
    return "".join([head, f"| {' | '.join('-' * len(cell) for cell in padded.iloc[0])} |\n", *body])
