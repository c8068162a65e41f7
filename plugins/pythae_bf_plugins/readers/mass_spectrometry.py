"""Tables of proteins or peaks that give several quantities for each sample."""

import re

import numpy as np

from pythae_bf.api import Notice, Reader, advise, counted, listed, quoted
from pythae_bf.io import IDENTIFIER, DataOptions, Table

# The best normalised come first. R writes a dot for each space or sign.
_QUANTITIES = [
    re.compile(rf"{kind}[ ._:]+(?P<after>.+)|(?P<before>.+?)[ ._:]+{kind}", re.IGNORECASE)
    for kind in (
        "(max)?lfq([ ._]intensity)?",
        "reporter.intensity.corrected",
        r"reporter.intensity(?!.count)",
        "pg.quantity",
        r"abundances?[ .]+normali[sz]ed[ .]?",
        "razor.intensity",
        r"(?<!total.)(?<!unique.)intensity",
        "(peak.)?area",
        "(peak.)?height",
        "abundance",
        "ibaq(?!.peptides)",
    )
]
_KEY = re.compile(
    r"(majority )?protein ids|protein id|protein group|pg protein ?(groups|accessions)|row id"
)
_MASS, _TIME = re.compile(r"(row )?m ?z"), re.compile(r"(row )?(rt|retention time)( min)?")
_FLAG = re.compile("reverse|decoy|(potential )?contaminant|only identified by site")
_DECOY = re.compile(r"(REV|CON)__|rev_|contam_|Cont_")


class MassSpectrometry(Reader):
    """The protein groups of MaxQuant, FragPipe and Spectronaut, and MZmine's peak tables."""

    name = "mass_spectrometry"

    def interpret(self, table: Table, options: DataOptions) -> Table:
        if table.is_matrix or table.features_in or options.features_in_columns:
            return table
        words = {name: " ".join(re.findall("[a-z0-9]+", name.lower())) for name in table.names}
        keys = [name for name in table.names if _KEY.fullmatch(words[name])]
        has_peaks = all(any(map(one.fullmatch, words.values())) for one in (_MASS, _TIME))
        proteins = [name for name in keys if name in table.labels and words[name] != "row id"]
        if not (proteins or has_peaks) or not (samples := _samples(table)):
            return table
        naming = (proteins or keys or table.names)[0]
        table.features_in, table.intensities = "rows", True
        table.aside |= {name: "describes the feature" for name in words if name not in samples}
        table.aside[naming] = IDENTIFIER
        if len({*samples.values()}) == len(samples):
            table.sample_names = samples
        finding = "This is a table from mass spectrometry. Its samples are the columns such as"
        cells = f" {quoted(next(iter(samples)))}."
        table.steps.append(Notice(finding, code="part", cells=cells))
        if not options.keep_codes:
            table.missing_codes = [*table.missing_codes, 0]
            finding = "An intensity of 0 means not detected, and counts as missing."
            advice = advise("To keep the zeros, pass {}.", keep_codes=True)
            table.steps.append(Notice(finding, advice, code="zeros"))
        return _without_decoys(table, naming, [n for n in words if _FLAG.fullmatch(words[n])])


def _samples(table: Table) -> dict[str, str]:
    """The columns of the best quantity that several samples have, each with its sample's name."""
    for quantity in _QUANTITIES:
        found = filter(None, map(quantity.fullmatch, table.numeric))
        samples = {one.string: one["after"] or one["before"] for one in found}
        if len(samples) > 2 and any(np.nansum(block) for _, block in table.blocks([*samples])):
            return samples
    return {}


def _without_decoys(table: Table, naming: str, flags: list[str]) -> Table:
    names = table.as_labels(naming).astype(object).fillna("")
    marked = np.array([bool(_DECOY.match(name)) for name in names])
    for flag in flags:
        marked |= (table.as_labels(flag) == "+").to_numpy()
    if not marked.any():
        return table
    table.steps.append(
        f"Left out {counted(int(marked.sum()), 'row')} marked as decoys, contaminants or only "
        f"identified by site: {listed([*names[marked]], 3)}."
    )
    return table.take(np.flatnonzero(~marked))
