"""The main job: train several seeds, evaluate them, and report."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pythae_bf._utils.torch_modes import default_modes
from pythae_bf.config.layers import merge_layers
from pythae_bf.config.resolution import read_data, resolve
from pythae_bf.config.schema import parse_config
from pythae_bf.data import prepare
from pythae_bf.errors import warn
from pythae_bf.execution.folder import Folder, check_writable
from pythae_bf.execution.training import Run
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.arguments import (
    Config,
    Files,
    Named,
    Names,
    Section,
    Seeds,
    callbacks_in,
    sort_arguments,
)
from pythae_bf.jobs.many import Stage, run_one
from pythae_bf.study.study import Study
from pythae_bf.study.trained import Trained


@default_modes()
def run(
    source: Any,
    out: Folder = None,
    *,
    config: Config = None,
    overrides: Iterable[str] = (),
    overwrite: bool = False,
    data: Named = None,
    exclude: Names = None,
    model: Named = None,
    network: Named = None,
    training: Section = None,
    n_factors: int | None = None,
    seeds: Seeds = None,
    evaluators: Names | Section = None,
    default_evaluators: bool | None = None,
    aligner: Named = None,
    informative: Section = None,
    reference: Section = None,
    resample: str | None = None,
    plugins: Files = None,
    loggers: Names | Section = None,
    monitor: Section = None,
    callbacks: Sequence[Any] | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    stack: int | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Study:
    """Train every seed, evaluate, align, and write the run folder with its report.

    The arguments from `data` to `monitor` are laid over the config's sections of those names.
    One that is None leaves its section as it is; the defaults below hold where neither gives one.

    Parameters
    ----------
    source : path, str, DataFrame, array, AnnData, mapping or StudyConfig
        The data, the name of a dataset, or a config that names its data.
    out : path, default=None
        The run folder. Given again, the run resumes, and may have more seeds or epochs, or other
        evaluators. With None, nothing is left on disk.
    config : path, str, mapping or StudyConfig, default=None
        A config to start from: a YAML file, the name of a ready-made one, or its values.
    overrides : iterable of str, default=()
        Texts such as ``"model.beta=0.5"``, which are applied last.
    overwrite : bool, default=False
        Whether files in `out` that are not the job's own may be replaced by results of their name.
    data : mapping, default=None
        How to read, split and scale the data: the fields of `pythae_bf.data.DataOptions`.
    exclude : str or list of str, default=None
        Columns that are no features, beside those that the config excludes.
    model : str or mapping, default=None
        A model's name, or ``name`` and its options. By default, the one for tables or for
        images, or for images with conditions BfCVAE.
    network : str or mapping, default=None
        A network's name, or ``name`` and its options. By default, the model's choice.
    training : mapping, default=None
        Pythae's trainer options, such as ``num_epochs``. By default, they suit the data's size.
    n_factors : int, default=None
        How many factors the default model for tables fits. By default it counts them, and
        `Study.factor_counts` has others. Any other model gets so many latents, and may use fewer.
    seeds : int or list of int, default=5
        How many seeds to train, or which.
    evaluators : str, list of str or mapping, default=None
        Names, or options by label. By default fvh_lt, dbsr_ls and the metrics that apply.
    default_evaluators : bool, default=False
        Whether the default evaluators run beside those listed.
    aligner : str or mapping, default="gas"
        An aligner's name, or ``name`` and its options.
    informative : mapping, default=None
        ``rule`` ("threshold"), ``min_kl`` (0.1) and ``min_explained`` (0.01).
    reference : mapping, default=None
        ``runs``: how many models to train on the permutation null. 2, or 0 for images.
    resample : {"none", "rows", "groups"}, default="none"
        Whether each seed trains on its own bootstrap sample.
    plugins : path or list of paths, default=None
        Python files with plugin hooks, beside those that the config names.
    loggers : str, list of str or mapping, default=None
        Where to log training, such as "tensorboard", "mlflow" or "wandb", or options by name.
    monitor : mapping, default=None
        ``evaluators`` to run on each seed during training, ``every`` (10) so many epochs.
    callbacks : list of TrainingCallback, default=None
        Pythae's callbacks. Each seed gets its own object of a class. An object sees every seed in
        turn, so `jobs` and `stack` are then 1 by default; a worker would get a copy.
    jobs : int, default=None
        Worker processes. None or -1 is one for each core, or just one on a GPU.
    threads : int, default=1
        Threads in each worker.
    stack : int, default=None
        The most seeds to train as one batched network. By default, it follows from the cores.
    device : {"auto", "cpu", "cuda", "mps"}, default="auto"
        Where to compute. "auto" is the CPU.
    scheduler : str, default=None
        The address of a Dask scheduler, in place of local workers.
    **options
        The other keys of a config, such as ``extends``.

    Returns
    -------
    Study

    Raises
    ------
    UserError
        For a mistake in the arguments or the data, or a seed that diverges.

    Examples
    --------
    >>> study = run("wine.csv", exclude="quality", seeds=10)  # doctest: +SKIP
    >>> print(study.summary())  # doctest: +SKIP
    """
    return _run(locals(), "reported")


@default_modes()
def train(
    source: Any,
    out: Folder = None,
    *,
    config: Config = None,
    overrides: Iterable[str] = (),
    overwrite: bool = False,
    data: Named = None,
    exclude: Names = None,
    model: Named = None,
    network: Named = None,
    training: Section = None,
    n_factors: int | None = None,
    seeds: Seeds = None,
    evaluators: Names | Section = None,
    default_evaluators: bool | None = None,
    aligner: Named = None,
    informative: Section = None,
    reference: Section = None,
    resample: str | None = None,
    plugins: Files = None,
    loggers: Names | Section = None,
    monitor: Section = None,
    callbacks: Sequence[Any] | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    stack: int | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Trained:
    """Train every seed, and evaluate nothing. `run` can later evaluate the same folder.

    Parameters
    ----------
    source : path, str, DataFrame, array, AnnData, mapping or StudyConfig
        The data, the name of a dataset, or a config that names its data.
    out : path, default=None
        The run folder. Given again, training resumes. With None, nothing is left on disk.
    config, overrides, data, exclude, model, network, training, n_factors, seeds : optional
        As in `run`, with its defaults.
    evaluators, default_evaluators, aligner, informative, reference, resample : optional
        As in `run`, with its defaults.
    overwrite : bool, default=False
        As in `run`.
    plugins, loggers, monitor, callbacks, jobs, threads, stack, device, scheduler : optional
        As in `run`, with its defaults.
    **options
        As in `run`, with its defaults.

    Returns
    -------
    Trained
    """
    return _run(locals(), "trained")


def _run(given: Mapping[str, Any], until: Stage) -> Any:
    sections, resources = sort_arguments(given)
    values, origin = merge_layers(given["source"], given["config"], sections, given["overrides"])
    config = parse_config(values, origin)
    if values.get("sweep"):
        warn("This trains the config's own setting alone. For its sweep, use 'compare'.")
    check_writable(given["out"], "run", given["overwrite"])
    data = prepare(read_data(config), config.data)
    resolved = resolve(config, data)
    with Workers(resources) as workers:
        one = Run(resolved, data, given["out"], callbacks_in(given), overwrite=given["overwrite"])
        return run_one(one, workers, until)
