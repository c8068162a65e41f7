"""p(x | z) for a whole row: a likelihood for each block of columns, joined into one."""

import math
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution, constraints

from pythae_bf import registry
from pythae_bf._utils.messages import listed, suggest
from pythae_bf._utils.options import parse_options
from pythae_bf.api import Columns, Likelihood
from pythae_bf.errors import ConfigError, DataError, PluginError
from pythae_bf.models.batch import Batch, Units
from pythae_bf.models.config import takes_likelihoods
from pythae_bf.models.distributions import cellwise, on_real_line

PATH = "model.likelihood"
BY_TYPE = {
    "continuous": "gaussian",
    "binary": "bernoulli",
    "ordinal": "ordinal",
    "count": "negative_binomial",
    "categorical": "categorical",
}


def parse_likelihoods(option: Any) -> list[tuple[list[str], list[str], Likelihood]]:
    """`model.likelihood` as the patterns of columns, the types and the likelihood of each entry."""
    entries = []
    for entry in [] if option is None else option if isinstance(option, list) else [option]:
        options = {"name": entry} if isinstance(entry, str) else dict(entry)
        patterns = _texts(options.pop("columns", "*"))
        types = _texts(options.pop("types", [*BY_TYPE]))
        if unknown := [kind for kind in types if kind not in BY_TYPE]:
            problem = f"there is no column type {unknown[0]!r}. {suggest(unknown[0], BY_TYPE)}"
            raise ConfigError(problem, path=PATH)
        if "name" not in options:
            raise ConfigError(
                "each entry needs a name, as in {name: poisson, columns: 'gene_*'}, "
                f"found {entry!r:.80}.",
                path=PATH,
            )
        found = registry.lookup("likelihood", options.pop("name"), PATH)
        entries.append((patterns, types, parse_options(found.item, options, PATH, found.name)))
    return entries


def _texts(given: Any) -> list[str]:
    return [*map(str, given if isinstance(given, list | tuple) else [given])]


def _parted(patterns: list[str], names: set[str]) -> list[str]:
    """As in `data.types`, commas part a list, unless they belong to a name."""
    lists = ([text] if text in names else map(str.strip, text.split(",")) for text in patterns)
    return [pattern for own in lists for pattern in own]


def assign_blocks(option: Any, columns: Columns) -> list[tuple[Likelihood, list[int]]]:
    """Each likelihood with its columns: the last entry that names a column, or else its type's."""
    entries = parse_likelihoods([*BY_TYPE.values()]) + parse_likelihoods(option)
    chosen = [list(BY_TYPE).index(kind) for kind in columns.types]
    names = [
        [name for name in pair if name]
        for pair in zip(columns.names, columns.category, strict=True)
    ]
    for number, (patterns, types, _) in list(enumerate(entries))[len(BY_TYPE) :]:
        for pattern in _parted(patterns, {name for own in names for name in own}):
            # Only * is special, as in data.columns: brackets are common in names.
            glob = pattern.replace("[", "[[]").replace("?", "[?]")
            hits = [j for j, own in enumerate(names) if any(fnmatchcase(n, glob) for n in own)]
            if not hits:
                hint = suggest(pattern, columns.names)
                raise ConfigError(f"no feature is called {pattern!r}. {hint}", path=PATH)
            for j in hits:
                if columns.types[j] in types:
                    chosen[j] = number
    blocks: dict[tuple[int, str | None], list[int]] = {}
    for j, key in enumerate(zip(chosen, columns.category, strict=True)):
        blocks.setdefault(key, []).append(j)
    return [(entries[number][-1], positions) for (number, _), positions in blocks.items()]


class Block(nn.Module):
    """One likelihood, its columns, and what it learns."""

    def __init__(self, likelihood: Likelihood, columns: Columns) -> None:
        super().__init__()
        if unsuited := likelihood.unsuited(columns):
            (first, why), *others = unsuited.items()
            also = f" The same goes for {listed([columns.names[j] for j, _ in others], 3)}."
            raise DataError(
                f"The likelihood {likelihood.name!r} does not suit {columns.names[first]!r}, which "
                f"{why}.{also * bool(others)} Change the column's type, or change {PATH}."
            )
        self.likelihood, self.units = likelihood, Units(columns)
        names = [
            *dict.fromkeys(c or n for n, c in zip(columns.names, columns.category, strict=True))
        ]
        self.description = (
            f"The likelihood of {listed(names, 3)} is {likelihood.describe(columns)}."
        )
        for name, tensor in likelihood.initial_state(columns).items():
            if isinstance(tensor, nn.Parameter):
                self.register_parameter(name, tensor)
            else:
                self.register_buffer(name, tensor, persistent=False)

    @property
    def state(self) -> Mapping[str, Any]:
        return {**self._buffers, **self._parameters}

    def distribution(self, output: Tensor, x: Tensor, observed: Tensor | None) -> Distribution:
        if self.likelihood.outputs > 1:
            output = output.unflatten(1, (self.likelihood.outputs, -1))
        return self.likelihood.distribution(output, self.state, self.units.target(x), observed)


class ObservationModel(nn.Module):
    """The likelihoods of all columns, as `blocks` with the positions of their `cells`.

    The decoder's output has a value for each feature, and then the further ones of any block.

    Parameters
    ----------
    option : object
        As `model.likelihood`.
    columns, shape : Columns and tuple of int
        The facts of the features, and the shape of a row.
    swap : mapping, default={}
        Likelihoods to use in place of those of these names.
    """

    def __init__(
        self,
        option: Any,
        columns: Columns,
        shape: tuple[int, ...],
        swap: Mapping[str, Likelihood] = {},
    ) -> None:
        super().__init__()
        assigned = [(swap.get(one.name, one), own) for one, own in assign_blocks(option, columns)]
        self.blocks: Any = nn.ModuleList(Block(lik, columns.take(own)) for lik, own in assigned)
        self.shape, width = shape, math.prod(shape)
        # A lone block has every cell, which for images is more than its one entry in `columns`.
        cells = [own if assigned[1:] else range(width) for _, own in assigned]
        self.cells = [_index(own) for own in cells]
        self.order = _index(torch.tensor([j for own in cells for j in own]).argsort().tolist())
        self.outputs = []
        for (likelihood, _), own in zip(assigned, cells, strict=True):
            further = range(width, width := width + (likelihood.outputs - 1) * len(own))
            self.outputs.append(_index([*own, *further]))
        self.gaussian = all(likelihood.name == "gaussian" for likelihood, _ in assigned)
        """If not, the decoder's output must be free to take any value."""
        self.output_shape = (width // math.prod(shape[1:]), *shape[1:])

    def forward(self, output: Tensor, batch: Batch) -> "JointDistribution":
        """p(x | z) for each row.

        Parameters
        ----------
        output, batch : Tensor and Batch
            The decoder's output, and the rows that it is for.
        """
        output, x = output.flatten(1), batch.x.flatten(1)
        observed = None if batch.observed is None else batch.observed.flatten(1)
        parts = [
            block.distribution(
                output[:, outputs], x[:, cells], None if observed is None else observed[:, cells]
            )
            for block, cells, outputs in zip(self.blocks, self.cells, self.outputs, strict=True)
        ]
        return JointDistribution(self, parts)

    def link(self, mean: Tensor) -> Tensor:
        """The decoder's output at which the expected rows are `mean`.

        Parameters
        ----------
        mean : Tensor
            Rows in the model's units.
        """
        if self.output_shape != self.shape:
            raise PluginError(
                "A likelihood with several outputs for each column cannot follow a model that "
                "overrides decode, which gives only the mean. Override decoder_output instead."
            )
        outputs = []
        for block, cells in zip(self.blocks, self.cells, strict=True):
            own = mean.flatten(1)[:, cells]
            if not on_real_line(block.distribution(own[:1], own[:1], None)):
                own = block.units.to_file(own)
            outputs.append(block.likelihood.link(own, block.state))
        return self.joined(outputs)

    def describe(self) -> list[str]:
        """A sentence for the report on each block."""
        return [block.description for block in self.blocks]

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        """Rows of the data's shape, from the cells of each block.

        Parameters
        ----------
        parts : sequence of Tensor
            For each block, (rows, its cells).
        """
        # A lone block is not copied, so that a decoder's last linear layer is seen to be the last.
        whole = torch.cat(list(parts), dim=1)[:, self.order] if len(parts) > 1 else parts[0]
        return whole.reshape(-1, *self.shape)


def observation_model(config: Any) -> ObservationModel | None:
    """The blocks that a model's config asks for, or None where Pythae's own loss serves."""
    if not takes_likelihoods(type(config)):
        return None
    option, data = config.likelihood, config.training_data
    if option is None and (data is None or {*data.columns.types} == {"continuous"}):
        return None
    if config.reconstruction_loss != "mse":
        raise ConfigError(
            f"this sets one likelihood for all columns, so leave it out when {PATH} or data.types "
            "is given.",
            path="model.reconstruction_loss",
        )
    if data is None:
        raise ConfigError(
            "a likelihood needs statistics of the columns. Give the config "
            "training_data=TrainingData.of(Rows.from_array(x)).",
            path=PATH,
        )
    return ObservationModel(option, data.columns, tuple(config.input_dim))


class JointDistribution(Distribution):
    """Independent blocks of columns as one distribution, over rows in the model's units.

    `parts` holds each block's own. `mean` is the expected value in the file's units, scaled as the
    data is, and `log_prob` gives a value for each cell.
    """

    arg_constraints = {}
    support: Any = constraints.real

    def __init__(self, model: ObservationModel, parts: Sequence[Distribution]) -> None:
        self._model, self.parts = model, parts
        super().__init__(torch.Size([parts[0].batch_shape[0], *model.shape]), validate_args=False)

    @property
    def mean(self) -> Tensor:
        return self._each(lambda part, units, cells: scaled(part.mean, part, units))

    def sample(self, sample_shape: Any = ()) -> Tensor:
        if sample_shape:
            draws = [self.sample() for _ in range(math.prod(sample_shape))]
            return torch.stack(draws).unflatten(0, sample_shape)
        return self._each(lambda part, units, cells: scaled(part.sample(), part, units))

    def log_prob(self, value: Tensor) -> Tensor:
        x = value.flatten(1)
        return -self._each(lambda part, units, cells: cell_errors(part, x[:, cells], units, True))

    def error(self, value: Tensor) -> Tensor:
        x = value.flatten(1)
        return self._each(lambda part, units, cells: cell_errors(part, x[:, cells], units))

    def _each(self, function: Callable[[Distribution, Units, Any], Tensor]) -> Tensor:
        blocks = zip(self.parts, self._model.blocks, self._model.cells, strict=True)
        return self._model.joined([function(p, block.units, cells) for p, block, cells in blocks])


def scaled(values: Tensor, px: Distribution, units: Units | None) -> Tensor:
    """A mean or a draw of `px`, in the model's units."""
    if units is None or on_real_line(px):
        return values
    return units.to_model(values.flatten(1)).reshape_as(values)


def cell_errors(px: Distribution, x: Tensor, units: Units | None, exact: bool = False) -> Tensor:
    """-log p of each cell of `x`, which is in the model's units.

    Unless `exact`, a distribution's own `error` is used, which may drop a constant. The cells of a
    joint distribution share its value evenly.
    """
    px = cellwise(px)
    if units is not None and not on_real_line(px):
        x = units.target(x.flatten(1)).reshape_as(x)
    if not exact and hasattr(px, "error"):
        return px.error(x)
    errors = -px.log_prob(x)
    if errors.ndim == x.ndim:
        return errors
    return (errors / px.event_shape.numel())[(..., *[None] * len(px.event_shape))].expand_as(x)


def _index(positions: Sequence[int]) -> slice | Tensor:
    """A slice where that will do, since it copies nothing."""
    first, count = positions[0], len(positions)
    if list(positions) == list(range(first, first + count)):
        return slice(first, first + count)
    return torch.tensor(positions)
