"""Giving trained models new axes, as checkpoints of their own."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from pythae_bf import registry
from pythae_bf._utils.files import file_stems
from pythae_bf._utils.ownership import RECORD, write_folder
from pythae_bf._utils.torch_modes import default_modes
from pythae_bf.adapters import adapt
from pythae_bf.adapters.rotating import choose_axes, require_rotatable
from pythae_bf.api import LatentModel, Rotation, Rows, Seed, lssi
from pythae_bf.checkpoints.finding import ROTATION_SUMMARY
from pythae_bf.checkpoints.folding import rotated_copy
from pythae_bf.checkpoints.rewriting import checkpoint_files
from pythae_bf.config.schema import StudyConfig
from pythae_bf.errors import ConfigError, FolderError
from pythae_bf.evaluation.profile import profile
from pythae_bf.evaluation.rotation import SUGGESTED, rotation_rows
from pythae_bf.execution.folder import MANIFEST, Folder, require_empty
from pythae_bf.execution.progress import progress
from pythae_bf.jobs.arguments import Arguments, EvaluationOptions, Section
from pythae_bf.jobs.opening import Checkpoint, checked_values, open_checkpoints, prepare_for
from pythae_bf.models import storage
from pythae_bf.report.rotation import Associations, BeforeAndAfter

FIGURE = "rotation.png"
_ONLY_SOME_HAVE = (storage.NETWORK_FILE, "schema.json", "encoder.pkl", "decoder.pkl")


@default_modes()
@progress("Rotating")
def rotate(
    models: Any,
    data: Any,
    out: Folder = None,
    *,
    trust_pickle: bool = False,
    networks: Mapping[str, Any] | None = None,
    standardize: bool | None = None,
    data_options: Section = None,
    **options: Unpack[EvaluationOptions],
) -> Any:
    """Give Pythae models new axes, so that each latent holds one factor. Nothing is trained.

    The result is a model of the same class with the same reconstructions. The original, and the
    global random generators, are left as they were.

    Parameters
    ----------
    models : model, path, or list of them
        As for `evaluate`.
    data : path, str, DataFrame, array or AnnData
        Data like that which the models were trained on.
    out : path, default=None
        The folder for the checkpoint, or for a subfolder each. It also gets ``rotation.txt`` and
        ``rotation.png``, which show the features of each latent before and after.
    trust_pickle : bool, default=False
        Whether the code in a checkpoint's pickled networks may run.
    networks : mapping, default=None
        Classes to use in place of the pickles, under "encoder" and "decoder".
    standardize : bool, default=None
        As for `evaluate`.
    data_options : mapping, default=None
        The config's ``data`` section.
    **options
        ``rotation``, which is "geomin" by default, and ``config``, ``overrides``, ``overwrite``,
        ``exclude`` and ``plugins``, as for `run`.

    Returns
    -------
    model or list of models
        A list if `models` is one, or stands for several checkpoints.

    Examples
    --------
    >>> model = rotate("final_model", "scaled.csv")  # doctest: +SKIP
    """
    given = Arguments.of(options)
    values, origin = checked_values("rotate", given, data, standardize, data_options)
    values["rotation"] = values.get("rotation") or {"name": SUGGESTED}
    checkpoints = open_checkpoints(models, trust_pickle, networks)
    target = None if out is None else _checked_folder(out, checkpoints, given.overwrite)
    homes = [""] if len(checkpoints) == 1 else [f"{stem}/" for stem in file_stems(checkpoints)]
    rotated, files, summaries = [], dict[str, bytes](), []
    read: dict[Any, tuple[StudyConfig, Rows]] = {}
    for (name, one), home in zip(checkpoints.items(), homes, strict=True):
        # The seeds of a run share their scaling, so its data is read once.
        if (key := one.path.parent if one.path and storage.is_ours(one.path) else name) not in read:
            config, prepared, _ = prepare_for(values, origin, [one], ["data"])
            read[key] = config, rotation_rows(prepared.rows)
        config, rows = read[key]
        if (rotation := config.make_rotation()) is None:
            raise ConfigError(
                "rotate needs a rotation, such as geomin, and 'none' was given.",
                path="rotation.name",
            )
        model, describe = _rotated(one.model, rows, rotation, config)
        rotated.append(model)
        if target is not None:
            shown = describe(f"{name} ({type(model).__name__}), rotated by {rotation.name}")
            own = checkpoint_files(model, one.path, shown.folded) | {FIGURE: shown.figure()}
            files |= {home + file: content for file, content in own.items()}
            summaries.append(shown.text())
    if target is not None:
        stale = [f"{home}{file}" for home in homes for file in _ONLY_SOME_HAVE]
        write_folder(
            target,
            files | {ROTATION_SUMMARY: "\n".join(summaries).encode()},
            given.overwrite,
            stale,
        )
    return rotated if len(rotated) > 1 or isinstance(models, list | tuple) else rotated[0]


def _rotated(
    model: Any, rows: Rows, rotation: Rotation, config: StudyConfig
) -> tuple[Any, Callable[[str], BeforeAndAfter]]:
    """The rotated copy, and a call that takes a title and runs FVH-LT on both."""
    adapter = adapt(model, rows.shape)
    require_rotatable(adapter, type(model).__name__)
    axes = choose_axes(adapter, rows, rotation)
    copy, earlier = rotated_copy(model, adapter, rows, axes.matrix), adapter.prior_rotation
    whole = axes.matrix if earlier is None else axes.matrix @ earlier
    setattr(copy.model, storage.ROTATION_ATTRIBUTE, whole)

    def describe(title: str) -> BeforeAndAfter:
        before = _associations(adapter, rows, config)
        after = _associations(adapt(copy.model, rows.shape), rows, config)
        is_orthogonal = np.allclose(whole @ whole.T, np.eye(len(whole)), atol=1e-5)
        facts = axes.targets, copy.folded, copy.sd_error, is_orthogonal
        return BeforeAndAfter(title, rows.features, rows.shape, before, after, *facts)

    return copy.model, describe


def _checked_folder(out: Any, checkpoints: Mapping[str, Checkpoint], overwrite: bool) -> Path:
    target = Path(out).expanduser()
    for path in (one.path for one in checkpoints.values() if one.path):
        if path.resolve().is_relative_to(target.resolve()):
            raise FolderError(
                f"{target} holds the original checkpoint, which must not be overwritten. Choose "
                "another folder."
            )
    if not (target / RECORD).is_file():
        require_empty(target, overwrite, never=(MANIFEST, storage.WEIGHTS_FILE))
    return target


def _associations(model: LatentModel, rows: Rows, config: StudyConfig) -> Associations:
    """FVH-LT and its LSSI, as `evaluate` gives them for this one model."""
    options = (config.evaluators or {}).get("fvh_lt") or {}
    seed = Seed.of(model, rows)
    matrix = registry.lookup("evaluator", "fvh_lt").item(**options).evaluate(seed).matrix
    if seed.codes.kl is None:
        in_use = config.informative.select(None, profile(model, rows, seed.codes, rows).explained)
    else:
        in_use = config.informative.select(seed.codes.kl.mean(axis=0), np.zeros(model.latent_dim))
    return Associations(matrix, np.flatnonzero(in_use), lssi(matrix, int(in_use.sum())).value)
