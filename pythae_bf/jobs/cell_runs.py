"""Carrying out the cells of a comparison: which folder each has, and in what order they go."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from pythae_bf import registry
from pythae_bf.config.cells import CHECKPOINT, OWN_SECTIONS, Cell, Plan
from pythae_bf.config.resolution import ResolvedConfig, read_data, resolve
from pythae_bf.config.schema import TRAINING_SECTIONS, StudyConfig, model_spec
from pythae_bf.config.sweep import canonical, plain_values
from pythae_bf.config.yaml_io import read_config
from pythae_bf.data import Prepared, prepare
from pythae_bf.errors import DataError, FolderError, TrainingError, UserError
from pythae_bf.execution import folder as folders
from pythae_bf.execution.training import Run, as_failure
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.evaluate import evaluate_opened
from pythae_bf.jobs.many import run_many
from pythae_bf.jobs.opening import open_checkpoints
from pythae_bf.jobs.provenance import note_start
from pythae_bf.study.study import Study

_AT_ONCE = 100
"""Cells of a sweep in one queue of tasks. Each holds a lock, and a process has few open files."""


@dataclass
class CellRuns:
    """One pass over a plan. Afterwards `studies`, `failed` and `homes` say what came of it.

    `kept` is the comparison's folder, or None if nothing is to stay on disk.
    """

    plan: Plan
    kept: Path | None
    callbacks: Sequence[Any]
    trust_pickle: bool
    overwrite: bool
    studies: dict[str, Study] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)
    homes: dict[str, str] = field(default_factory=dict)
    """The name of each cell's folder, which is its own unless it took over another's."""
    true_factors: int | None = None
    root: Path | None = None
    """The folder, once it is claimed."""
    _data: Prepared | None = None
    _sizes: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.failed |= self.plan.refused
        self.homes = {cell.name: cell.name for cell in self.plan.cells}
        if self.kept is not None and (self.kept / folders.MANIFEST).is_file():
            taken_over = folders.read_manifest(self.kept).get("cells", {})
            there = {path.name for path in self.kept.iterdir()} - self.homes.keys()
            self.homes |= {k: v for k, v in taken_over.items() if k in self.homes and v in there}

    def begun(self, cell: Cell) -> bool:
        return (home := self._home(cell)) is not None and (home / folders.MANIFEST).is_file()

    def run(self, workers: Workers, claims: ExitStack) -> None:
        """Train and evaluate. Cells that have a folder go first, so that a refusal comes early."""
        cells = self.plan.cells
        paths = dict.fromkeys(cell.checkpoint for cell in cells if cell.checkpoint)
        opened = {path: open_checkpoints(path, self.trust_pickle) for path in paths}
        if (first := cells[0].checkpoint) and not any(map(self.begun, cells)):
            model = next(iter(opened[first].values())).model
            self._sizes = dict.fromkeys(map(_size_group, cells), model.latent_dim)
        for batch in self._batches():
            runs = self._resolved(batch)
            self._record(runs, claims)
            for cell in (cell for cell in batch if cell.checkpoint):
                with self._contained(cell):
                    own = opened[str(cell.checkpoint)], cell.values, cell.config.origin
                    self.studies[cell.name] = evaluate_opened(
                        *own, self._home(cell), workers, self.overwrite, ["data"]
                    )
            studies, errors = run_many(
                {name: self._run(name, *one) for name, one in runs.items()}, workers
            )
            for error in errors.values():
                if not (self.plan.grid or isinstance(error, TrainingError)):
                    raise error
            self.studies |= studies
            self.failed |= {name: str(error) for name, error in errors.items()}

    def _batches(self) -> Iterator[list[Cell]]:
        """Cells of the same data, so that one dataset is in memory at a time."""
        cells = sorted(self.plan.cells, key=lambda cell: not self.begun(cell))
        order = {key: place for place, key in enumerate(dict.fromkeys(map(data_key, cells)))}
        for _, same in groupby(sorted(cells, key=lambda cell: order[data_key(cell)]), data_key):
            self._data = None
            own, size = list(same), _AT_ONCE if self.plan.grid else len(cells)
            yield from (own[start : start + size] for start in range(0, len(own), size))

    def _resolved(self, batch: Sequence[Cell]) -> dict[str, tuple[ResolvedConfig, Prepared]]:
        runs = {}
        for cell in (cell for cell in batch if not cell.checkpoint):
            with self._contained(cell):
                runs[cell.name] = self._resolve(cell)
        inputs = {"data": self._data.dataset.fingerprint()} if self._data else {}
        for cell in (cell for cell in batch if cell.name in runs):
            stored = runs[cell.name][0].stored()
            if self.begun(cell):
                folders.refuse_changes(Path(str(self._home(cell))), "run", stored, inputs)
            else:
                self._take_over(cell, stored, inputs)
        return runs

    def _resolve(self, cell: Cell) -> tuple[ResolvedConfig, Prepared]:
        config, home = cell.config, self._home(cell)
        if self._data is None:
            self._data = prepare(read_data(config), config.data)
            factors = self._data.rows.factors
            if factors is not None:
                self.true_factors = int((factors.values.std(axis=0) > 0).sum())
        # LSSI is comparable only at equal latent_dim, so an unset latent_dim follows the first
        # model's.
        size = self._sizes.get(_size_group(cell))
        if home is not None and self.begun(cell):
            size = read_config(home / folders.CONFIG).get("model", {}).get("latent_dim")
        model = config.model if size is None else {"latent_dim": size, **config.model}
        resolved = resolve(config.model_copy(update={"model": model}), self._data)
        self._sizes.setdefault(_size_group(cell), resolved.model_config.latent_dim)
        return resolved, self._data

    def _take_over(self, cell: Cell, stored: Mapping[str, Any], inputs: Mapping[str, Any]) -> None:
        """Use the folder that the same training has under an earlier name, if there is one.

        A name changes when a key or a list of models is added to a sweep.
        """
        spare = self._spare.get(_training_key(stored), [])
        for folder in spare:
            with suppress(FolderError):
                folders.refuse_changes(folder, "run", stored, inputs)
                self.homes[cell.name] = folder.name
                spare.remove(folder)
                return

    @cached_property
    def _spare(self) -> dict[str, list[Path]]:
        """The run folders that no cell has, by what they trained."""
        spare: dict[str, list[Path]] = {}
        used = set(self.homes.values())
        for config in sorted(self.kept.glob(f"*/{folders.CONFIG}")) if self.kept else ():
            if config.parent.name not in used:
                with suppress(UserError):
                    spare.setdefault(_training_key(read_config(config)), []).append(config.parent)
        return spare

    def _record(
        self, runs: Mapping[str, tuple[ResolvedConfig, Prepared]], claims: ExitStack
    ) -> None:
        """Claim the folder once the first cells have passed their checks, and note their homes."""
        if self.root is None:
            self.root = claims.enter_context(folders.claim(self.kept, "compare", self.overwrite))
            swept = any(key.split(".")[0] == "data" for key in self.plan.grid)
            inputs = {} if swept or not self._data else {"data": self._data.dataset.fingerprint()}
            folders.refuse_changes(self.root, "compare", None, inputs)
            folders.record(self.root, "compare", self._stored(runs), inputs)
            note_start(self.root)
        taken_over = {name: home for name, home in self.homes.items() if home != name}
        earlier = folders.read_manifest(self.root).get("cells", {})
        others = {
            k: v for k, v in earlier.items() if k not in self.homes and v not in taken_over.values()
        }
        if earlier or taken_over:
            folders.update_manifest(self.root, cells=others | taken_over)

    def _stored(self, runs: Mapping[str, tuple[ResolvedConfig, Prepared]]) -> dict[str, Any]:
        """The config that repeats the comparison. A sweep's defaults stand in its cells' own."""
        if self.plan.grid or any(CHECKPOINT in own for own in self.plan.values["compare"].values()):
            return plain_values(self.plan.values)
        configs = {cell.name: runs[cell.name][0].stored() for cell in self.plan.cells}
        own = {
            name: {key: config.pop(key) for key in OWN_SECTIONS if key in config}
            for name, config in configs.items()
        }
        return {**next(iter(configs.values())), "compare": own}

    def _run(self, name: str, config: ResolvedConfig, data: Prepared) -> Run:
        out = self.kept and self.kept / self.homes[name]
        swept = bool(self.plan.grid)
        return Run(config, data, out, self.callbacks, self.root, name, swept, self.overwrite)

    def _home(self, cell: Cell) -> Path | None:
        return self.kept and self.kept / self.homes[cell.name]

    @contextmanager
    def _contained(self, cell: Cell) -> Iterator[None]:
        """In a sweep, an error of one cell stops no other. A folder's refusal stops them all."""
        try:
            yield
        except Exception as error:
            if not self.plan.grid or isinstance(error, FolderError):
                raise
            self.failed[cell.name] = str(as_failure(error))
            self.unread += [cell.name] * isinstance(error, DataError)


def data_key(cell: Cell) -> str:
    """The same for cells whose data is read, split and scaled alike."""
    return cell.config.data.model_dump_json()


def _size_group(cell: Cell) -> str:
    config = cell.config
    return canonical([data_key(cell), config.n_factors, config.model.get(_count_option(config))])


def _count_option(config: StudyConfig) -> str:
    return registry.capabilities_of(model_spec(config.model, "table")).count_option or ""


def _training_key(stored: Mapping[str, Any]) -> str:
    return canonical([stored.get(key) for key in TRAINING_SECTIONS])
