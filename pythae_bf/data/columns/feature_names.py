"""The names by which genes, proteins, taxa and the points of a spectrum are known."""

import re
from collections.abc import Sequence

import numpy as np

from pythae_bf.data.columns.types import words_of

_ACCESSION = re.compile(
    r"""ENS[A-Z]{0,6}[GTP]\d{11}.*|[NX][MRP]_\d{6,}.*|FBgn\d{7}|WBGene\d{8}|AT[1-5CM]G\d{5}.*
    |Y[A-P][LR]\d{3}[WC].*|\d+(_[a-z])?_at|ILMN_\d+|A_\d\d_P\d+|cg\d{8}|[a-z]{3}-(mi[Rr]|let)-.+
    |(sp|tr)\|.+|([OPQ]\d(?!\d{3})[A-Z\d]{3}\d|A0A\d{3}[A-Z][A-Z\d]{2}\d)([-;].*)?
    |(?i:z?otu|asv)[_. -]?\d+.*|[ACGT]{50,}|[dkpcofgs]__.*|HMDB\d{5,}|M\d{2,4}T\d+(_\d+)?
    |chr[\dXYM]+[:_-]\d+[-_]\d+""",
    re.VERBOSE,
)
# These large families hold about a tenth of the genes of a human or a mouse.
_SYMBOL = re.compile(
    r"(SLC\d+A|ZNF|ZFP|TMEM|CCDC|M?RP[LS]|NDUF[A-Z]+|PSM[A-G]|LINC|C\d+ORF|COL\d+A|ABC[A-G]|"
    r"CYP\d+[A-Z]|EIF|DDX|CXCL|KRT|USP|TRIM|RNF|ANKRD|DNAJ[ABC]|ARHGAP|MAPK|CDK|ADAM(TS)?)\d+[A-Z\d]*",
    re.IGNORECASE,
)
_FEWEST_FAMILIES = 3
_KEYS = r"( ?(ids?|names?|symbols?|groups?|accessions?))?"
_FEATURE_HEADING = re.compile(
    r"((ensembl|entrez|hgnc|mgi|external|official|majority|pg) )?"
    r"(genes?|transcripts?|proteins?|peptides?|probes?|probe ?set|mi ?rna|otus?|asvs?|taxon|taxa|"
    rf"taxonomy|clade|metabolites?|lipids?|entrez|ensembl|uniprot|hgnc){_KEYS}|id ref"
)
_LOOSE_HEADING = re.compile(rf"(compound|feature|peak|analyte|symbol|accession|target){_KEYS}")
_AXIS = re.compile(
    r"(.* )?(wave ?(number|length)s?|wellen(zahl|länge)|(raman|chemical) ?shift|cm 1|1 cm|cm ¹|"
    r"m z|mz|2 ?theta|two theta)( .*)?|(lambda |λ )?nm|ppm|(binding |photon )?energy k?ev"
)
_DESCRIPTOR = re.compile(
    r"(row |average |avg |calc |precursor )?(m z|mz|rt|ri|ccs|ion mobility|retention (time|index)|"
    r"(neutral |exact |monoisotopic )?(m )?mass|mw|mol(ecular)? weight|charge)( ?(med|min|max))?"
    r"( (min|minutes|s|sec|k ?da))?|(n|number of|num|no of) [a-z ]+|npeaks|.* (id|ids|number)|"
    r"(unique |razor unique )?peptides|psms|(sequence )?coverage|(gene |protein |sequence |"
    r"transcript |effective )?length|width|chr|chrom|chromosome|(gene |tx )?(start|end|stop)|"
    r"pos|position|gc( content)?|score|confidence|[pq] ?val(ue)?|p ?adj|adj p val|fdr|"
    r"log2? ?(fc|fold ?change)|lfc se|stat|base mean|ave expr|total|sum|mean|average|"
    r"tax ?id|entrez ?(gene)? ?(id)?"
)
_LABEL_HEADING = re.compile(
    r"(pr )?genes?( ?(names?|symbols?))?|pg genes|(hgnc |mgi )?symbol|external gene name|"
    r"description|taxonomy|taxon"
)
_SAMPLE_FACT = re.compile(
    r"(sample |class )?(labels?|class(es)?|groups?|conditions?|treatment|batch|phenotype|genotype|"
    r"diagnosis|sex|gender|tissue|cohort|injection order|sample type)"
)
_SAMPLE = re.compile(
    r"\b(GSM|[SED]RR|SAM[NED]A?)\d{4}|TCGA[-.]|\.(?i:bam|raw|mzx?ml|wiff|cel|fastq)\b|"
    r"^[ACGT]{12,}|(?i:sample|rep(licate)?)[ _.-]?\d"
)


def are_feature_names(names: Sequence[str]) -> bool:
    """Whether they are accessions of a well-known database, or the symbols of genes."""
    families = [re.split(r"\d", name.upper())[0] for name in names if _SYMBOL.fullmatch(name)]
    if len(set(families)) >= _FEWEST_FAMILIES and len(families) >= 0.02 * len(names):
        return True
    # Many of UniProt's accessions, such as P04637, could as well be the numbers of patients.
    return 4 * sum(_ACCESSION.fullmatch(name) is not None for name in names) > len(names)


def are_sample_names(names: Sequence[str]) -> bool:
    """Whether most are the accessions of samples, the files of instrument runs, or replicates."""
    return bool(np.mean([_SAMPLE.search(name) is not None for name in names]) > 0.5)


def heads_features(heading: str, *, loosely: bool = False) -> bool:
    """Whether a heading says that features stand below it. A `compound` may be an observation."""
    words = words_of(heading)
    return bool(_FEATURE_HEADING.fullmatch(words) or (loosely and _LOOSE_HEADING.fullmatch(words)))


def heads_axis(heading: str) -> bool:
    """Whether it is that of the axis of a spectrum."""
    return _AXIS.fullmatch(words_of(heading)) is not None


def heads_descriptor(heading: str) -> bool:
    """Whether, in a table with features in rows, its column describes them and is no sample."""
    words = words_of(heading)
    return bool(_DESCRIPTOR.fullmatch(words) or _AXIS.fullmatch(words)) or heads_features(heading)


def describe_peaks(headings: Sequence[str]) -> bool:
    """Whether there is a mass and a retention time among them."""
    words = " / ".join(map(words_of, headings))
    return all(
        re.search(one, words) for one in (r"\bm ?z(med)?\b", r"\b(rt(med)?|retention time)\b")
    )


def heads_labels(heading: str) -> bool:
    """Whether its column says in words what each feature is."""
    return _LABEL_HEADING.fullmatch(words_of(heading)) is not None


def names_sample_fact(name: str) -> bool:
    """Whether, among features in rows, the row of this name describes the samples."""
    return _SAMPLE_FACT.fullmatch(words_of(name)) is not None
