"""Text with a row for each gene: GCT, GEO's series matrices, featureCounts and HTSeq."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from pythae_bf.api import DataError, Reader, counted, listed
from pythae_bf.io import (
    IDENTIFIER,
    DataOptions,
    Missing,
    Preamble,
    Record,
    Table,
    clean,
)

_ABOUT_GENE = "describes the gene"
_FEATURECOUNTS = ["chr", "start", "end", "strand", "length"]
_DESCRIPTIONS = {*_FEATURECOUNTS, "description", "gene_length", "effective_length", "width"}
# HTSeq's counters had no underscores before version 0.5.4. Those with N_ are STAR's.
_COUNTERS = re.compile(
    r"(__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)|"
    r"N_(unmapped|multimapping|noFeature|ambiguous)"
)
_SURE_COUNTERS = ["__no_feature", "no_feature", "N_noFeature"]
_GEO_BEGIN, _GEO_END = "!series_matrix_table_begin", "!series_matrix_table_end"
_GCT_MISSING = Missing(["-666"])  # how the Connectivity Map leaves a description out


class GeneTables(Reader):
    """GCT files, GEO's series matrices, and the counts of featureCounts, HTSeq and STAR."""

    name = "gene_tables"

    def find_preamble(self, head: Sequence[Record], source: str) -> Preamble | None:
        return _find_preamble(head, source)

    def interpret(self, table: Table, options: DataOptions) -> Table:
        if table.features_in == "columns" or options.features_in_columns:
            return table
        return _mark_gene_table(table)


def _find_preamble(head: Sequence[Record], source: str) -> Preamble | None:
    """What stands above the numbers in a GCT file or a series matrix, if this is one."""
    firsts = [record.cells[0].strip() for record in head]
    for at, first in enumerate(firsts[:10]):
        if first in ("#1.2", "#1.3") and len(head) > at + 2:
            sizes = head[at + 1].filled()
            if len(sizes) in (2, 4) and all(map(str.isdecimal, sizes)):
                return _gct(head, at, [*map(int, sizes), 1, 0][:4])
    if _GEO_BEGIN in firsts:
        at = firsts.index(_GEO_BEGIN) + 1
        if _GEO_END in firsts[at : at + 2]:
            raise DataError(
                f"{source} describes the samples of a GEO series, and holds no values, as is usual "
                "for sequencing. Download the counts from the series' supplementary files."
            )
        if at < len(head):
            return Preamble(at, at + 1, head[at], partial(_finish_geo, head[:at]), footer=1)
    has_rows = any(len(row.cells) > 1 and not row.is_comment for row in head[:-1])
    if firsts[0].startswith("!Series_") and not has_rows:
        raise _cut(source, "it ends before its table begins")
    return None


def _cut(source: str, how: str) -> DataError:
    return DataError(f"{source} is damaged or cut short: {how}. Copy or download it again.")


def _gct(head: Sequence[Record], at: int, sizes: list[int]) -> Preamble:
    genes, samples, about_genes, about_samples = sizes
    start = at + 3 + about_samples

    def finish(table: Table, _: list[Record]) -> None:
        names = table.names[1 + about_genes :]
        names = [name for name in names if not name.startswith("unnamed_")]
        if (len(table), len(names)) != (genes, samples):
            raise DataError(
                f"{table.source} declares {genes:,} rows of {counted(samples, 'sample')}, but has "
                f"{len(table):,} rows of {len(names):,}. If it was cut short, copy it again; if it "
                "was edited, correct the sizes in its second line."
            )
        described = table.names[1 : 1 + about_genes]
        facts = {row.cells[0]: row.cells[1 + about_genes :] for row in head[at + 3 : start]}
        _mark(table, "a GCT file", table.names[0], described)
        table.about_columns = _sample_facts(facts, names)

    return Preamble(at, start, head[at + 2], finish, footer=0)


def _finish_geo(above: Sequence[Record], table: Table, footer: list[Record]) -> None:
    if footer[0].cells[0].strip() != _GEO_END:
        raise _cut(table.source, f"its last line is not {_GEO_END}")
    samples = table.names[1:]
    facts: dict[str, list[str]] = {}
    for record in above:
        kind, *cells = record.cells
        if kind.startswith("!Sample_characteristics"):
            # A sample that lacks one trait has its others a line further up.
            for j, cell in enumerate(cells[: len(samples)]):
                trait, colon, value = cell.partition(":")
                if colon:
                    # The second channel of an array is another sample, with traits of its own.
                    trait += "" if kind.endswith(("ch1", "characteristics")) else f" ({kind[-3:]})"
                    facts.setdefault(trait, [""] * len(samples))[j] = value
        elif kind.startswith(("!Sample_title", "!Sample_source_name")):
            facts[kind.removeprefix("!Sample_")] = cells
    _mark(table, "a series matrix of GEO", table.names[0])
    table.about_columns = _sample_facts(facts, samples)


def _sample_facts(facts: Mapping[str, Sequence[str]], samples: list[str]) -> pd.DataFrame:
    columns = {
        clean(name): pd.Series([*map(_GCT_MISSING.label, cells)], dtype=object)
        for name, cells in facts.items()
    }
    return pd.DataFrame(columns, pd.RangeIndex(len(samples)), dtype=object).set_axis(samples)


def _mark(table: Table, what: str, naming: str | None, described: Sequence[str] = ()) -> None:
    """Say that the genes are in rows, and named by the column `naming` or else by the index."""
    table.features_in = "rows"
    table.aside |= dict.fromkeys(described, _ABOUT_GENE)
    if naming is not None:
        table.aside[naming] = IDENTIFIER
    table.steps.append(f"This is {what}.")


def _mark_gene_table(table: Table) -> Table:
    """Know the tables of featureCounts and HTSeq by their names, in whichever format they came."""
    described = [name for name in table.names if name.lower() in _DESCRIPTIONS]
    if table.features_in is None and described:
        _mark_featurecounts(table, described)
    if "__no_feature" in table or "N_noFeature" in table:  # it was transposed before
        counters = filter(_COUNTERS.fullmatch, table.names)
        table.aside |= dict.fromkeys(counters, "counts the reads that belong to no gene")

    candidates = {name: table.labels[name] for name in islice(table.labels, 3)}
    for naming, cells in [(None, table.ids), *candidates.items()]:
        if cells is not None and cells.dtype.kind == "O" and cells.isin(_SURE_COUNTERS).any():
            is_counter = np.array([bool(_COUNTERS.fullmatch(str(name))) for name in cells])
            if table.features_in is None:
                _mark(table, "a table of read counts", naming, described)
            table.steps.append(
                f"The rows {listed([*cells[is_counter]])} are not genes, and were left out."
            )
            return table.take(np.flatnonzero(~is_counter))
    return table


def _mark_featurecounts(table: Table, described: list[str]) -> None:
    """A table of peaks or of genes' properties has such columns too, and stays as it is."""
    names, index = table.names, "" if table.ids is None else str(table.ids.name)
    naming = "Geneid" if "Geneid" in names else None if index == "Geneid" else names[0]
    is_whole = [name.lower() for name in described[:5]] == _FEATURECOUNTS
    is_named = "Geneid" in (naming, index)
    if (is_whole and (is_named or re.search("gene|^unnamed", names[0].lower()))) or (
        is_named and _are_counts(table)
    ):
        _mark(table, "a table of featureCounts", naming, described)


def _are_counts(table: Table) -> bool:
    sound = [name for name in table.numeric if name not in table.errors]
    return not any((block % 1 > 0).any() for _, block in table.blocks(sound))
