"""One model as the files of a checkpoint that Pythae opens without us."""

import copy
import io
import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import cloudpickle
import jinja2
import numpy as np
import torch
from pythae import models as stock
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor, nn

from pythae_bf._utils.rng import private_rng
from pythae_bf.adapters import adapt
from pythae_bf.adapters.adapting import probe_conditions
from pythae_bf.adapters.base_vae import BaseVAEAdapter
from pythae_bf.api import Adapter, FloatArray
from pythae_bf.checkpoints.tracing import ROWS, Forward, Graph, trace
from pythae_bf.checkpoints.wrappers import rotated_output
from pythae_bf.data import Schema
from pythae_bf.data.schema import FILE_NAME
from pythae_bf.errors import CheckpointError
from pythae_bf.models import contract, storage
from pythae_bf.models.contract import call
from pythae_bf.models.distributions import cellwise, moments

FORMAT_VERSION = 1
MARKER = "export.json"

_TOLERANCE = 2e-3
_ROTATED = (
    "The latents are rotated as in the run. Their posteriors are correlated, but `log_covariance` "
    "holds only the variances. After an oblique rotation the prior's latents correlate too, and "
    "Pythae's samplers do not allow for that."
)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pythae_bf.checkpoints"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


@dataclass(frozen=True)
class _Made:
    """Unpickles as `cls()`. The weights are in model.pt, and Pythae cannot always unpickle them."""

    cls: type

    def __reduce__(self) -> tuple[Any, ...]:
        return self.cls, ()


def export_files(
    model: Any,
    schema: Schema | None,
    seed: str | None = None,
    order: Sequence[int] = (),
    signs: Sequence[int] = (),
    rotation: FloatArray | None = None,
) -> dict[str, bytes]:
    """One folder's files, by name. The last three are as in the run's `SeedSummary`."""
    name = type(model).__name__
    own_class = type(model).__module__.startswith("pythae.")
    if own_class and storage.network_of(model) is None:
        raise CheckpointError(
            f"This {name} was saved by Pythae, so it needs no export: Pythae can open it as it is."
        )
    if not (shape := tuple(schema.shape if schema else model.model_config.input_dim or ())):
        raise CheckpointError(f"To export this {name}, save it with an input_dim in its config.")
    adapter = adapt(model, shape)
    is_chain = adapter.name in ("gaussian", "deterministic")
    own_class = own_class and (is_chain or rotation is None)
    encode, decode = _own_networks(adapter) if own_class else _through(adapter)
    if rotation is not None:
        encode, decode = _rotated(encode, decode, adapter.tensor(rotation))
    # A flow, a codebook or a learned prior is tied to the order in which it was trained.
    aligned = bool(order) and (not own_class or is_chain)
    if aligned:
        encode, decode = _in_order(encode, decode, torch.tensor(order), torch.tensor(signs))
    with private_rng(0):
        try:
            graphs = _traced(adapter, encode, decode, schema)
            outline = adapter.model if own_class else _nearest(adapter, graphs["Encoder"])
            classes = {"stock": type(outline).__name__, "config": outline.model_config.name}
            source = _TEMPLATES.get_template("networks.py.jinja").render(
                classes, graphs=graphs, rows=ROWS
            )
            networks = _built(source, graphs)
            _require_same(adapter, networks, encode, decode)
        except Exception as error:
            raise CheckpointError(
                f"{name} cannot be exported, because it cannot be traced as a fixed series of "
                "PyTorch operations. That happens when a model draws random numbers, branches on "
                f"the values of its input, or computes outside PyTorch. {type(error).__name__}: "
                f"{error!s:.300}"
            ) from error

    exported = copy.deepcopy(outline)
    exported.encoder, exported.decoder = networks["Encoder"], networks["Decoder"]
    config = exported.model_config
    config.uses_default_encoder = config.uses_default_decoder = False
    weights, python = io.BytesIO(), ".".join(platform.python_version_tuple()[:2])
    torch.save(storage.weights_of(exported), weights)
    facts = {"name": name, "seed": seed, "aligned": aligned, "order": [*order], "signs": [*signs]}
    facts |= classes | {"version": version("pythae-bf")}
    conditional = bool(graphs["Encoder"].conditions)
    card = _TEMPLATES.get_template("README.md.jinja").render(
        facts,
        schema=schema,
        shape=shape,
        latents=adapter.latent_dim,
        conditional=conditional,
        python=python,
        lost=_lost(adapter, type(outline), schema, conditional)
        + [_ROTATED] * (rotation is not None),
    )
    # Pythae writes null for some unset sizes, and then refuses to read that.
    options = storage.without_unset(json.loads(config.to_json_string()), type(config))
    texts = {
        storage.CONFIG_FILE: json.dumps(options),
        "environment.json": json.dumps({"name": "EnvironmentConfig", "python_version": python}),
        "networks.py": source,
        "README.md": card,
        **({FILE_NAME: schema.model_dump_json()} if schema else {}),
    }
    return {
        MARKER: json.dumps({"format_version": FORMAT_VERSION, **facts}, indent=1).encode(),
        **{file: text.encode() for file, text in texts.items()},
        **{f"{r.lower()}.pkl": cloudpickle.dumps(_Made(type(n))) for r, n in networks.items()},
        storage.WEIGHTS_FILE: weights.getvalue(),
    }


def _own_networks(adapter: Adapter) -> tuple[Forward, Forward]:
    """Pythae has the class, and does itself whatever lies between these two."""

    def tensors(output: Mapping[str, Any]) -> dict[str, Tensor]:
        return {key: part for key, part in output.items() if torch.is_tensor(part)}

    model = adapter.model
    return lambda x, _: tensors(model.encoder(x)), lambda z, _: tensors(model.decoder(z))


def _through(adapter: Adapter) -> tuple[Forward, Forward]:
    """All that lies between rows and scores goes into the two networks."""

    def by_adapter(x: Tensor, conditions: Tensor | None) -> dict[str, Tensor]:
        found = adapter.encode(x, conditions)
        spread = {} if found.sd is None else {"log_covariance": 2 * found.sd.log()}
        return {"embedding": found.mean, **spread}

    def by_contract(x: Tensor, conditions: Tensor | None) -> dict[str, Tensor]:
        # The adapter drops all variances if one is not finite, and a trace cannot follow that.
        model = adapter.model
        q = call(
            model, "posterior", contract.to_batch(model, {"data": x, "conditions": conditions})
        )
        scores = contract.scores(model, q)
        spread = {"log_covariance": moments(cellwise(q), scores)[1]} if has_variances else {}
        return {"embedding": scores, **spread}

    def decode(z: Tensor, conditions: Tensor | None) -> dict[str, Tensor]:
        return {"reconstruction": adapter.decode(z, conditions).reshape(-1, *adapter.input_shape)}

    if type(adapter).encode is not BaseVAEAdapter.encode:
        return by_adapter, decode
    origin, conditions = torch.zeros(1, adapter.latent_dim), probe_conditions(adapter, 1)
    typical = decode(origin, conditions)["reconstruction"]
    has_variances = adapter.encode(typical, conditions).sd is not None
    return by_contract, decode


def _rotated(encode: Forward, decode: Forward, matrix: Tensor) -> tuple[Forward, Forward]:
    inverse = matrix.double().inverse().float()
    return (
        lambda x, conditions: rotated_output(encode(x, conditions), matrix),
        lambda z, conditions: decode(z @ inverse.T, conditions),
    )


def _in_order(
    encode: Forward, decode: Forward, order: Tensor, signs: Tensor
) -> tuple[Forward, Forward]:
    back = order.argsort()

    def aligned(x: Tensor, conditions: Tensor | None) -> dict[str, Tensor]:
        found = {key: part[:, order] for key, part in encode(x, conditions).items()}
        return found | {"embedding": found["embedding"] * signs}

    return aligned, lambda z, conditions: decode((z * signs)[:, back], conditions)


def _probe(
    adapter: Adapter, encode: Forward, rows: int, spread: float
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Rows like the model's data, their codes, and conditions."""
    width = getattr(adapter.model.model_config, "condition_dim", 0)
    conditions, z = (
        torch.rand(rows, width) if width else None,
        torch.randn(rows, adapter.latent_dim),
    )
    x = adapter.decode(spread * z, conditions)
    if len(adapter.input_shape) == 3:  # the likelihood's noise would drown an image
        x = x + 0.05 * x.std() * torch.rand_like(x)
    elif isinstance(adapter, BaseVAEAdapter):  # items and counts must lie on their scales
        x = adapter.simulate(spread * z, np.random.default_rng(rows), conditions)
    x = x.reshape(rows, *adapter.input_shape)
    return x, encode(x, conditions)["embedding"], conditions


@torch.no_grad()
def _traced(
    adapter: Adapter, encode: Forward, decode: Forward, schema: Schema | None
) -> dict[str, Graph]:
    x, z, conditions = _probe(adapter, encode, ROWS, 1.0)
    # A model may look for the value of a missing cell. With one in every piece, it always finds it.
    gaps = torch.tensor(schema.fill) if schema and schema.fill else x[0].clone()
    return {
        "Encoder": trace(encode, adapter.model, x, conditions, gaps.reshape_as(x[0])),
        "Decoder": trace(decode, adapter.model, z, conditions, z[0].clone()),
    }


def _nearest(adapter: Adapter, encoder: Graph) -> Any:
    """A model of the stock class that is most like this one, whose networks are yet to be set."""
    sizes = {"input_dim": adapter.input_shape, "latent_dim": adapter.latent_dim}
    blank, own = (BaseEncoder(), BaseDecoder()), adapter.model.model_config
    if "log_covariance" not in encoder.outputs:
        return stock.AE(stock.AEConfig(**sizes), *blank)
    sizes["reconstruction_loss"] = getattr(own, "reconstruction_loss", "mse")
    if isinstance(beta := getattr(own, "beta", None), float) and beta != 1:
        return stock.BetaVAE(stock.BetaVAEConfig(**sizes, beta=beta), *blank)
    return stock.VAE(stock.VAEConfig(**sizes), *blank)


def _built(source: str, graphs: Mapping[str, Graph]) -> dict[str, nn.Module]:
    # Cloudpickle stores the classes of __main__ whole, here and when Pythae saves them again.
    names: dict[str, Any] = {"__name__": "__main__"}
    exec(compile(source, "networks.py", "exec"), names)
    networks = {role: names[role]() for role in graphs}
    for role, graph in graphs.items():
        networks[role].load_state_dict({name: own for name, (own, _) in graph.tensors.items()})
    return networks


@torch.no_grad()
def _require_same(
    adapter: Adapter, networks: Mapping[str, nn.Module], encode: Forward, decode: Forward
) -> None:
    """Try the export on other rows than were traced, and other numbers of them."""
    for rows, spread in [(2, 0.3), (ROWS + 5, 2.0)]:
        x, z, conditions = _probe(adapter, encode, rows, spread)
        for role, original, given in [("Encoder", encode, x), ("Decoder", decode, z)]:
            ours, theirs = original(given, conditions), networks[role](given, conditions)
            for key, part in ours.items():
                loose = key == "log_covariance"  # which may overflow on a made-up row
                torch.testing.assert_close(
                    theirs[key], part, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=loose
                )


def _lost(adapter: Adapter, nearest: type, schema: Schema | None, conditional: bool) -> list[str]:
    model = adapter.model
    name, foreign = type(model).__name__, type(model) is not nearest
    kinds = {
        f"Pythae has no {name}. Its loss, and any prior, likelihood, discriminator or controller "
        "of its own, are lost. Further training, `get_nll` and Pythae's samplers treat it as a "
        f"plain `{nearest.__name__}`. The decoder gives expected values.": foreign,
        "The networks take conditions as a second argument, which Pythae's own methods do not "
        "pass.": conditional,
        f"A {name} does more than chain its two networks, and the lines above leave that out. "
        f"Pythae's class still does it. In pythae-bf: {' '.join(adapter.notes)}": not foreign
        and adapter.name in ("flow", "hamiltonian", "sphere", "ball", "quantised"),
        "The networks are fixed in evaluation mode, with no dropout, and their tensors have other "
        "names.": True,
        "The discriminator is as it was trained, on the latents in their own order.": not foreign
        and isinstance(model, stock.FactorVAE | stock.Adversarial_AE),
        "Pythae clips the prior's pseudo-inputs to [0, 1], which training did not.": not foreign
        and isinstance(model, stock.VAMP)
        and len(adapter.input_shape) != 3,
        "Rows must be complete, and hold numbers. pythae-bf scores a row with missing values or "
        "gross outliers from its other values, and this export does not.": len(adapter.input_shape)
        != 3,
        "Images are not cropped or resized for you.": len(adapter.input_shape) == 3,
        "This checkpoint did not record how its data was scaled.": schema is None,
    }
    return [sentence for sentence, holds in kinds.items() if holds]
