"""The posteriors of every row of the data, however large it is."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pythae_bf.api import Codes, LatentModel
from pythae_bf.data import Prepared, Schema
from pythae_bf.data.new_rows import pieces, read_piece, widened
from pythae_bf.execution.resources import Resources
from pythae_bf.execution.tasks import Task
from pythae_bf.execution.workers import Workers
from pythae_bf.results.bundle import Bundle


def score_all(model: LatentModel, prepared: Prepared, schema: Schema) -> Codes:
    """Where `prepared` is a sample, all rows are read in turn. `schema` is the model's."""
    if prepared.dataset.whole is None:
        return model.codes(widened(prepared.rows, schema))

    def score(piece: slice) -> Codes:
        return replace(model.codes(widened(read_piece(prepared, piece), schema)), kl=None)

    tasks = [
        Task(f"the scoring of rows from {one.start + 1:,} on", partial(score, one))
        for one in pieces(prepared)
    ]
    # An open file cannot be sent to a worker.
    with Workers(Resources(jobs=1), nested=True) as workers:
        first, *others = workers.map(tasks, "Scoring")
    mean = np.concatenate([one.mean for one in (first, *others)])
    sd = None if first.sd is None else np.concatenate([one.sd for one in (first, *others)])
    return replace(first, mean=mean, sd=sd)


def with_all_rows(bundle: Bundle, model: LatentModel, prepared: Prepared) -> Bundle:
    """The bundle of a sample, with the scores of all rows. The others' split is `unseen`."""
    whole, names = prepared.dataset.whole, bundle.results.names
    assert whole is not None
    codes, split = (
        score_all(model, prepared, prepared.schema),
        np.full(len(whole.ids), "unseen", object),
    )
    split[whole.sampled] = bundle.latents["split"]
    data = bundle.results.data
    sizes = {"n_rows": len(split), "split": data.split | {"unseen": len(split) - data.n_rows}}
    return replace(
        bundle,
        results=bundle.results.model_copy(update={"data": data.model_copy(update=sizes)}),
        latents=pd.DataFrame(codes.mean, whole.ids, names).assign(split=split),
        latents_sd=None if codes.sd is None else pd.DataFrame(codes.sd, whole.ids, names),
        views={**bundle.views, "sample_rows": whole.sampled[bundle.views["sample_rows"]]},
    )
