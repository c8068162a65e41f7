"""The public sets of the bfVAE and GCVAE papers."""

from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field

from pythae_bf._utils.files import write_atomic
from pythae_bf._utils.paths import cache_folder
from pythae_bf.api import NamedDataset, Observations
from pythae_bf.errors import DataError
from pythae_bf.notices import Advice

_UCI = "https://archive.ics.uci.edu/static/public"


class _InFolder(NamedDataset):
    """A set that the user has to download."""

    credit: ClassVar[str]
    where: ClassVar[str] = ""
    """How to get it."""

    folder: str | None = None
    """A folder that already holds the files. Nothing is downloaded into it."""

    def _look_for(self, *names: str) -> Path | None:
        """The first of `names` that is in the user's folder, or one folder below it."""
        root = Path(str(self.folder)).expanduser()
        places = [root, *sorted(root.glob("*/"))] if root.is_dir() else []
        paths = (place / name for name in names for place in places)
        return next((path for path in paths if path.exists()), None)

    def _find(self, *names: str) -> Path:
        if self.folder is None:
            raise DataError(
                f"{self.name} cannot be downloaded automatically. Download {self.where}.",
                Advice("Then pass its folder, as in {}.", {"data.options.folder": "FOLDER"}),
            )
        if found := self._look_for(*names):
            return found
        raise DataError(f"data.options.folder: {self.folder} does not hold {' or '.join(names)}.")


class _Fetched(_InFolder):
    """A set that is downloaded on first use."""

    address: ClassVar[str]
    """The publisher's folder."""

    mirror: str | None = Field(None, pattern=r"^https?://")
    """The address of a folder to download the files from, in place of the publisher's."""

    def _file(self, name: str, md5: str | None = None) -> Path:
        from pythae_bf.data.named.fetch import fetch

        if self.folder is not None:
            return self._find(name, name.removesuffix(".gz"))
        url = f"{(self.mirror or self.address).rstrip('/')}/{name}"
        return fetch(url, cache_folder() / self.name / name, md5)

    def _members(self, archives: tuple[str, ...], *names: str) -> list[Path]:
        """Files out of the publisher's archive. Each of `archives` holds the next."""
        from pythae_bf.io.containers import archive_files

        if self.folder is not None and (found := self._look_for(names[0])):
            return [found.with_name(name) for name in names]
        home = cache_folder() / self.name
        if self.folder is not None or not all((home / name).is_file() for name in names):
            archive = (
                self._file(archives[0]) if self.folder is None else self._find(*archives, names[0])
            )
            for wanted in [
                *([inner] for inner in archives[archives.index(archive.name) + 1 :]),
                names,
            ]:
                files = {Path(name).name: read for name, read in archive_files(archive).items()}
                for name in wanted:
                    if name not in files:
                        raise DataError(
                            f"{archive} does not hold {name}. Delete it, and try again."
                        )
                    write_atomic(home / name, files[name]())
                archive = home / wanted[0]
        return [home / name for name in names]


class WhiteWine(_Fetched):
    """4,898 white wines with 11 measurements and `quality` (Cortez et al. 2009). Downloaded."""

    name = "white_wine"
    address = f"{_UCI}/186"
    credit = "Wine Quality, by Cortez et al. (2009), from the UCI Machine Learning Repository."

    def load(self) -> Observations:
        (table,) = self._members(("wine+quality.zip",), "winequality-white.csv")
        return Observations(table, credit=self.credit)


class RnaSeq(_Fetched):
    """801 tumours by 20,531 genes, with their classes (UCI set 401). Downloaded."""

    name = "rnaseq"
    address = f"{_UCI}/401"
    credit = "Gene expression cancer RNA-Seq, set 401 of the UCI Machine Learning Repository."

    def load(self) -> Observations:
        import pandas as pd

        archives = ("gene+expression+cancer+rna+seq.zip", "TCGA-PANCAN-HiSeq-801x20531.tar.gz")
        table, labels = self._members(archives, "data.csv", "labels.csv")
        classes = pd.read_csv(labels, index_col=0) if labels.is_file() else None
        return Observations(table, annotations=classes, credit=self.credit)


class Fifa(_InFolder):
    """Statistics of the 64 matches of the 2018 World Cup, two rows each. Not downloaded."""

    name = "fifa"
    where = "mathan/fifa-2018-match-statistics from Kaggle"
    credit = "FIFA 2018 match statistics, from Kaggle (mathan/fifa-2018-match-statistics)."

    def load(self) -> Observations:
        import pandas as pd

        path = self._find("FIFA 2018 Statistics.csv")
        rows = pd.read_csv(path, dtype=str, encoding_errors="replace").reindex(
            columns=["Date", "Team", "Opponent"], fill_value=""
        )
        matches = [
            f"{' v '.join(sorted(map(str, teams)))}, {day}" for day, *teams in rows.to_numpy()
        ]
        return Observations(path, annotations=pd.DataFrame({"match": matches}), credit=self.credit)


class Mnist(_Fetched):
    """Handwritten digits of 28 by 28 pixels, with their labels. Downloaded."""

    name = "mnist"
    address = "https://ossci-datasets.s3.amazonaws.com/mnist"
    credit = "MNIST, by LeCun, Cortes and Burges."

    part: Literal["train", "test"] = "train"
    """The 60,000 training images or the 10,000 test images."""

    def load(self) -> Observations:
        prefix = "train" if self.part == "train" else "t10k"
        self._file(f"{prefix}-labels-idx1-ubyte.gz")  # the reader finds it beside the images
        return Observations(self._file(f"{prefix}-images-idx3-ubyte.gz"), credit=self.credit)


class DSprites(_Fetched):
    """737,280 shapes of 64 by 64 pixels with five true factors. Downloaded; 3 GB unpacked."""

    name = "dsprites"
    address = "https://raw.githubusercontent.com/google-deepmind/dsprites-dataset/master"
    credit = "dSprites, by Matthey et al. (2017)."

    def load(self) -> Observations:
        name = "dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz"
        return Observations(
            self._file(name, "7da33b31b13a06f4b04a70402ce90c2e"), credit=self.credit
        )


class Shapes3D(_Fetched):
    """480,000 scenes of 64 by 64 pixels with six true factors. Downloaded; 6 GB unpacked."""

    name = "shapes3d"
    address = "https://storage.googleapis.com/3d-shapes"
    credit = "3D Shapes, by Burgess and Kim (2018)."

    def load(self) -> Observations:
        return Observations(self._file("3dshapes.h5"), credit=self.credit)


class CelebA(_InFolder):
    """Aligned faces, cut to their central square and resized to 64 by 64. Not downloaded."""

    name = "celeba"
    where = "CelebA's aligned images (img_align_celeba) from its authors, unpack them"
    credit = "CelebA, by Liu et al. (2015)."

    def load(self) -> Observations:
        return Observations(self._find("img_align_celeba", "."), credit=self.credit)
