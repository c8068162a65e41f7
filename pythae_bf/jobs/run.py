"""The main job: train several seeds, evaluate them, and report."""

from typing import Any, Unpack

from pythae_bf._utils.torch_modes import default_modes
from pythae_bf.config.resolution import prepared_for_model, resolve
from pythae_bf.config.schema import parse_config
from pythae_bf.errors import warn
from pythae_bf.execution.folder import Folder, check_writable
from pythae_bf.execution.progress import progress
from pythae_bf.execution.training import Run
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.arguments import Arguments, TrainingOptions
from pythae_bf.jobs.many import Stage, run_one
from pythae_bf.study.study import Study
from pythae_bf.study.trained import Trained


@default_modes()
def run(
    source: Any,
    out: Folder = None,
    **options: Unpack[TrainingOptions],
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
        images.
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
    rotation : str or mapping, default=None
        A rotation's name, such as "geomin", or ``name`` and its options. Each seed is then
        evaluated on new axes. The checkpoints stay as they were trained.
    aligner : str or mapping, default="gas"
        An aligner's name, or ``name`` and its options.
    feature_sets : path, default=None
        A GMT file of gene sets, or a table of each item's scale, to test each factor against.
    informative : mapping, default=None
        ``rule`` ("threshold"), ``min_kl`` (0.1) and ``min_explained`` (0.01).
    reference : mapping, default=None
        ``runs``: how many models to train on the permutation null. 2, or 0 for images.
    resample : {"none", "rows", "groups", "halves"}, default=None
        Whether each seed trains on its own bootstrap sample, or all but the first on a half of the
        rows. By default, "halves" for the default model for tables, and "none" for others.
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
    return _run(source, out, Arguments.of(options), "reported")


@default_modes()
def train(
    source: Any,
    out: Folder = None,
    **options: Unpack[TrainingOptions],
) -> Trained:
    """Train every seed, and evaluate nothing. `run` can later evaluate the same folder.

    Parameters
    ----------
    source : path, str, DataFrame, array, AnnData, mapping or StudyConfig
        The data, the name of a dataset, or a config that names its data.
    out : path, default=None
        The run folder. Given again, training resumes. With None, nothing is left on disk.
    **options
        The keyword arguments of `run`, with its defaults.

    Returns
    -------
    Trained
    """
    return _run(source, out, Arguments.of(options), "trained")


@progress("Working")
def _run(source: Any, out: Folder, given: Arguments, until: Stage) -> Any:
    values, origin = given.merged(source)
    config = parse_config(values, origin)
    if values.get("sweep"):
        warn(
            "This command ignores the config's sweep section, and trains a single setting. To run "
            "the sweep, use 'compare'."
        )
    check_writable(out, "run", given.overwrite)
    config, data = prepared_for_model(config)
    resolved = resolve(config, data)
    with Workers(given.resources) as workers:
        one = Run(resolved, data, out, given.callbacks, overwrite=given.overwrite)
        return run_one(one, workers, until)
