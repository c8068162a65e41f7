"""The data sets: where each is, what is kept from the methods, and what the right answer is.

Files lie in the folder of public data. The other sets come from installed R packages.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd

from benchmarks.scoreboard.measures import Measure, classifies, keyed, marks, predicts, recovers


@dataclass(frozen=True)
class DataSet:
    source: Any
    measure: Measure | None = None
    right: tuple[int, ...] = ()
    """The numbers of factors that its literature supports."""
    options: dict[str, Any] = field(default_factory=dict)
    """The config's data section: only what says which data is meant."""
    kind: str = "table"
    components: int | None = None
    """What the peers are told. By default they count by parallel analysis."""


@dataclass(frozen=True)
class Places:
    data: Path
    cache: Path

    def r_table(self, package: str, name: str, part: str = "x", suffix: str = "") -> Path:
        """A data set of an R package as a CSV file. `part` is R code that takes a part of it.

        There `x` is the set as a data frame. A `suffix` tells several parts of one set apart.
        """
        if not (path := self.cache / f"{name}{suffix}.csv").is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            code = (
                f"data({name}, package = '{package}'); "
                f"delayedAssign('x', as.data.frame({name})); "
                f"write.csv({part}, commandArgs(TRUE), row.names = FALSE, na = '')"
            )
            subprocess.run(["Rscript", "-e", code, path], check=True, capture_output=True)
        return path


def with_outcome(path: Path, outcome: str, right: tuple[int, ...] = (), *others: str) -> DataSet:
    values = pd.read_csv(path, sep=None, engine="python")[outcome]
    measure = predicts(values) if values.dtype.kind in "if" else classifies(values)
    return DataSet(path, measure, right, {"exclude": [outcome, *others]})


def with_key(path: Path, scales: str, right: tuple[int, ...] = (), *others: str) -> DataSet:
    """`scales` has a character for each item, which names its scale."""
    items = pd.read_csv(path).drop(columns=[*others]).select_dtypes("number").columns
    key = keyed(pd.Series([*scales], items))
    return DataSet(path, key, right or (len(set(scales)),), {"exclude": [*others]})


def classic(name: str, outcome: str = "", right: tuple[int, ...] = (), *others: str) -> Any:
    def load(places: Places) -> DataSet:
        path = places.data / "classics" / f"{name}.csv"
        return (
            with_outcome(path, outcome, right, *others) if outcome else DataSet(path, None, right)
        )

    return load


def holzinger(places: Places) -> DataSet:
    scales = "ssss" + "vvvvv" + "tttt" + "mmmmmm" + "rrrrr"
    return with_key(places.data / "classics/holzinger24.csv", scales, (4, 5), "grade", "female")


def geras(places: Places) -> DataSet:
    scales = "a" * 10 + "b" * 7 + "c" * 8 + "d" * 10 + "e" * 7 + "f" * 8
    return with_key(places.data / "classics/geras.csv", scales, (2, 6), "gender")


def crabs(places: Places) -> DataSet:
    table = pd.read_csv(path := places.data / "classics/crabs.csv")
    return DataSet(path, classifies((table["sp"] + table["sex"]).rename("kind")), (3,))


def harman(places: Places) -> DataSet:
    path = places.data / "classics/harman74_cor.csv"
    return DataSet(path, None, (4, 5), {"observations": 145})


def questionnaire(stem: str, places: Places) -> DataSet:
    key = pd.read_csv(places.data / f"{stem}_key.csv", index_col=0).iloc[:, 0]
    return DataSet(places.data / f"{stem}.csv", keyed(key), (key.nunique(),))


def r_key(package: str, name: str, part: str, scales: str) -> Callable[[Places], DataSet]:
    return lambda places: with_key(places.r_table(package, name, part), scales)


def r_outcome(package: str, name: str, outcome: str, *others: str) -> Callable[[Places], DataSet]:
    return lambda places: with_outcome(places.r_table(package, name), outcome, (), *others)


def fifa(places: Places) -> DataSet:
    return with_outcome(places.data / "tables/FIFA 2018 Statistics.csv", "Man of the Match")


def air(places: Places) -> DataSet:
    path = places.data / "tables/AirQualityUCI.csv"
    reference = pd.read_csv(path, sep=";", decimal=",").dropna(how="all")["CO(GT)"]
    return DataSet(path, predicts(reference.mask(reference == -200)), (), {"exclude": ["CO(GT)"]})


def cells(file: str, components: int, places: Places, label: str = "label") -> DataSet:
    labels = anndata.read_h5ad(path := places.data / file, backed="r").obs[label]
    return DataSet(path, marks(labels), kind="omics", components=components)


def r_samples(package: str, name: str, values: str, labels: str, places: Places) -> DataSet:
    """`values` and `labels` are R code for the samples in rows, and for the kind of each."""
    kinds = pd.read_csv(places.r_table(package, name, labels, "_labels"))["x"]
    return DataSet(places.r_table(package, name, values), marks(kinds), kind="omics", components=8)


def mixtures(places: Places) -> DataSet:
    about = anndata.read_h5ad(path := places.data / "omics/rnamix_hvg.h5ad", backed="r").obs
    return DataSet(path, predicts(about["H2228_prop"]), (2,), {"conditions": ["batch"]}, "omics", 2)


def khan(places: Places) -> DataSet:
    labels = pd.read_csv(places.data / "wide/Khan_ytrain.csv")["x"]
    return DataSet(places.data / "wide/Khan_xtrain.csv", marks(labels), kind="omics", components=8)


def myoblasts(places: Places) -> DataSet:
    time = predicts(pd.read_csv(places.data / "wide/HSMM_samples.csv")["Hours"])
    return DataSet(places.data / "wide/HSMM_fpkm.csv.gz", time, kind="omics", components=8)


def images(name: str, places: Places) -> DataSet:
    with np.load(places.data / "images" / f"{name}.npz") as file:
        factors = pd.DataFrame(file["factors"], columns=file["factor_names"])
        kinds = dict.fromkeys(factors.columns[file["factor_kinds"] == "category"], "category")
        known = factors.astype(kinds).drop(columns=["person", "object", "font"], errors="ignore")
        angles = factors.columns[file["factor_kinds"] == "angle"]
        return DataSet(file["images"], recovers(known, [*angles]), kind="images", components=10)


GROUPS: dict[str, dict[str, Callable[[Places], DataSet]]] = {
    "classics": {
        "holzinger24": holzinger,
        "verbagg": classic("verbagg", right=(7,)),
        "gasoline": classic("gasoline", "octane", (3, 4, 5)),
        "geras": geras,
        "poldem": classic("poldem", right=(2, 3)),
        "lsat6": classic("lsat6", right=(1,)),
        "decathlon": classic("decathlon", "Points", (2,), "Rank"),
        "mite": classic("mite", "WatrCont", (1, 2, 3), "SubsDens"),
        "tecator": classic("tecator", "fat", (), "water", "protein"),
        "crabs": crabs,
        "tcm": classic("tcm", right=(2,)),
        "apistrat": classic("apistrat", "api00"),
        "harman74_cor": harman,
    },
    "questionnaires": {
        "spi": partial(questionnaire, "questionnaires/spi"),
        "spi_big5": partial(questionnaire, "tables/spi_big5"),
        "epi": partial(questionnaire, "questionnaires/epi"),
        "msqR": partial(questionnaire, "questionnaires/msqR"),
        "bfi": r_key("psych", "bfi", "x[1:25]", "".join(scale * 5 for scale in "ACENO")),
        "sai": r_key("psychTools", "sai", "x[x$time == 1, 4:23]", "aappappapaapppaappaa"),
        "tai": r_key("psychTools", "tai", "x[4:23]", "appppaappappaapappap"),
        "ability": r_key("psychTools", "ability", "x", "rrrrllllmmmmtttt"),
    },
    "tables": {
        "white_wine": lambda p: with_outcome(p.data / "tables/winequality-white.csv", "quality"),
        "fifa": fifa,
        "air_quality": air,
        "iris": r_outcome("datasets", "iris", "Species"),
        "boston": r_outcome("MASS", "Boston", "medv"),
        "mtcars": r_outcome("datasets", "mtcars", "mpg"),
        "glass": r_outcome("MASS", "fgl", "type"),
        "sonar": r_outcome("mlbench", "Sonar", "Class"),
        "biopsy": r_outcome("MASS", "biopsy", "class"),
    },
    # These had no part in the design of the default.
    "unseen": {
        "vehicle": r_outcome("mlbench", "Vehicle", "Class"),
        "us_crime": r_outcome("MASS", "UScrime", "y"),
        "judges": r_outcome("datasets", "USJudgeRatings", "RTEN"),
        "epi_bfi": r_outcome("psychTools", "epi.bfi", "bdi"),
        "body_fat": r_outcome("TH.data", "bodyfat", "DEXfat"),
        "penguins": r_outcome("modeldata", "penguins", "species"),
        "ionosphere": r_outcome("mlbench", "Ionosphere", "Class"),
        "glaucoma": r_outcome("TH.data", "GlaucomaM", "Class"),
    },
    "omics": {
        "kang": partial(cells, "omics/kang.h5ad", 15),
        "facs_hvg": partial(cells, "omics/facs_hvg.h5ad", 15),
        "rnamix_hvg": mixtures,
        "globalpatterns": partial(cells, "omics/globalpatterns.h5ad", 8),
        "tcga": partial(cells, "omics/tcga.h5ad", 10),
        "pbmc68k": partial(cells, "wide/pbmc68k_counts.h5ad", 10, label="bulk_labels"),
        "khan": khan,
        "hsmm": myoblasts,
    },
    # These had no part in the design of the default.
    "unseen_omics": {
        "pbmc_small": partial(
            r_samples,
            "SeuratObject",
            "pbmc_small",
            "with(attributes(attr(attr(pbmc_small, 'assays')$RNA, 'counts')), "
            "replace(matrix(0, Dim[2], Dim[1], dimnames = rev(Dimnames)), "
            "cbind(rep(seq_len(Dim[2]), diff(p)), i + 1), x))",
            "attr(pbmc_small, 'meta.data')$RNA_snn_res.1",
        ),
        "mouse_diets": partial(
            r_samples,
            "metagenomeSeq",
            "mouseData",
            "t(attr(mouseData, 'assayData')$counts)",
            "attr(attr(mouseData, 'phenoData'), 'data')$diet",
        ),
        "golub": partial(r_samples, "multtest", "golub", "t(golub)", "golub.cl"),
    },
    "images": {
        name: partial(images, name)
        for name in (
            *("headpose", "yaleb", "lpc_sprites", "isomap_faces", "coil20", "coil100_part"),
            *("eth80", "cars3d", "ar_faces", "cmu_faces", "cmu_pie", "mnist"),
        )
    },
    # These had no part in the design of the default.
    "unseen_images": {
        name: partial(images, name) for name in ("nerf_lego", "chars74k_fonts", "umist", "kth_tips")
    },
}
