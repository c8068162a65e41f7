"""`pythae-bf run`, `train`, `evaluate`, `rotate`, `compare`, `tune`, `export`, `recovery`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pythae_bf as bf
from pythae_bf.cli.flags import (
    CONFIG,
    DATA,
    JOB,
    Model,
    NFactors,
    Out,
    Overwrite,
    Seeds,
    Source,
    TrustPickle,
    with_flags,
)
from pythae_bf.notices import Notice, as_flags

Flags = dict[str, Any]

_job = with_flags(job=JOB, data=DATA)
_NO_STACK = (int, "--stack", "N", "Has no effect here, since nothing is trained.")
_ROTATIONS = (
    list[str],
    "--rotation",
    "NAME",
    "Rotate the latents of every model. Repeatable: give none and geomin to see each model with "
    "and without rotation.",
)
_CHECKPOINT = (
    "A Pythae final_model folder, its parent, a model.pt file, a run folder, or hf://OWNER/NAME."
)
_MODELS = (
    "A model's name, a YAML config, a checkpoint or a run folder. Repeatable. Default: the "
    "config's compare section."
)
_MOST_ROWS, _WIDTH = 40, 120
_METHOD = (
    "A registered model, a YAML config, or one of: default, varimax, fastica, oblimin, "
    "normalised_varimax, nmf_told, best_possible, and the slow initialisation, psych, paper_bfvae "
    "and stock_beta_vae. Add _told to a baseline's name to give it the true number of factors. "
    "Repeatable. Default: all but the slow ones."
)
_FAMILY = "A family of tables, such as correlated or non_linear. Repeatable. Default: all."
_CALIBRATION = (
    "Measure how often the verdicts are right instead, on simulated tables with and without "
    "factors."
)
_BENCHMARK = {
    "calibration": (bool, "--calibration", None, _CALIBRATION),
    "methods": (list[str], "--method", "NAME", _METHOD),
    "families": (list[str], "--family", "NAME", _FAMILY),
    "draws": (
        int,
        "--draws",
        "N",
        "How many tables to draw from each family. Default: 3, or 12 with --calibration.",
    ),
    "first_draw": (
        int,
        "--first-draw",
        "N",
        "The number of the first draw, so that you can tune on some draws and report on others. "
        "Default: 0.",
    ),
    "overrides": (
        list[str],
        "--set",
        "KEY=VALUE",
        "Set a config option for every study. Repeatable.",
    ),
    "jobs": (int, "--jobs", "N", "The number of worker processes. Default: one for each core."),
}


@_job
def run(
    source: Source,
    out: Out,
    job: Flags,
    data: Flags,
    seeds: Seeds = None,
    model: Model = None,
    n_factors: NFactors = None,
) -> None:
    """Find the factors in your data, test them, and write a report.

    If you run it again with the same --out, it resumes where it stopped.
    """
    study = bf.run(source, out, seeds=seeds, model=model, n_factors=n_factors, data=data, **job)
    _conclude(worded_summary(study), out)


@_job
def train(
    source: Source,
    out: Out,
    job: Flags,
    data: Flags,
    seeds: Seeds = None,
    model: Model = None,
    n_factors: NFactors = None,
) -> None:
    """Train the models, without evaluating them.

    To evaluate them later, call 'run' with the same arguments.
    """
    trained = bf.train(source, out, seeds=seeds, model=model, n_factors=n_factors, data=data, **job)
    print(f"Trained seeds {', '.join(trained.histories)} in {out / 'seeds'}")


@with_flags(job=JOB | {"stack": _NO_STACK}, data=DATA)
def evaluate(
    checkpoints: Annotated[list[str], typer.Argument(metavar="CHECKPOINT...", help=_CHECKPOINT)],
    source: Annotated[str, typer.Option("--data", metavar="DATA", help="The data to evaluate on.")],
    out: Out,
    job: Flags,
    data: Flags,
    trust_pickle: TrustPickle = False,
) -> None:
    """Evaluate existing Pythae checkpoints, or a run on new data.

    Several checkpoints are treated as seeds of one model, and their latents are aligned.
    """
    study = bf.evaluate(
        checkpoints, source, out, trust_pickle=trust_pickle, data_options=data, **job
    )
    _conclude(worded_summary(study), out)


@with_flags(job=CONFIG | {key: JOB[key] for key in ("rotation", "overwrite")}, data=DATA)
def rotate(
    checkpoints: Annotated[list[str], typer.Argument(metavar="CHECKPOINT...", help=_CHECKPOINT)],
    source: Annotated[
        str,
        typer.Option(
            "--data", metavar="DATA", help="Data like that on which the model was trained."
        ),
    ],
    out: Out,
    job: Flags,
    data: Flags,
    trust_pickle: TrustPickle = False,
) -> None:
    """Rotate the latents of Pythae checkpoints, without retraining. The default is geomin."""
    from pythae_bf.checkpoints.finding import ROTATION_SUMMARY

    bf.rotate(checkpoints, source, out, trust_pickle=trust_pickle, data_options=data, **job)
    print((out.expanduser() / ROTATION_SUMMARY).read_text(encoding="utf-8"))
    print(f"Wrote the rotated model to {out}")


@with_flags(job=JOB | {"rotation": _ROTATIONS}, data=DATA)
def compare(
    source: Source,
    out: Out,
    job: Flags,
    data: Flags,
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="NAME_OR_PATH", help=_MODELS)
    ] = None,
    seeds: Seeds = None,
    trust_pickle: TrustPickle = False,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="List the settings and count the runs, without training."),
    ] = False,
) -> None:
    """Compare several models, checkpoints or the settings of a sweep.

    If you run it again with the same --out, it resumes, and trains only what is new.
    """
    given: Flags = {"source": source, "models": models, "out": out, "seeds": seeds, "data": data}
    if len(rotations := job.pop("rotation", [])) > 1:
        given["sweep"] = {"rotation.name": rotations}
    elif rotations:
        job["rotation"] = rotations[0]
    if dry_run:
        from pythae_bf.jobs.compare import preview

        print(preview(trust_pickle=trust_pickle, **given, **job))
        return
    from pythae_bf.report.comparison_page import outcome

    compared = bf.compare(trust_pickle=trust_pickle, **given, **job)
    print(*outcome(compared.results), "", sep="\n")
    if compared.results.sweep:
        import pandas as pd

        means = {
            m.label: {k: v.mean for k, v in m.measures.items()} for m in compared.results.models
        }
        table = pd.DataFrame.from_dict(means, orient="index")
        _conclude(
            f"Means over seeds:\n{_as_text(table, max_rows=_MOST_ROWS, line_width=_WIDTH)}", out
        )
    else:
        table = compared.table
        _conclude(_as_text(table.loc[:, ~table.columns.str.endswith((".sd", ".mean"))].T), out)


@_job
def tune(
    source: Source,
    out: Out,
    job: Flags,
    data: Flags,
    model: Model = None,
    trials: Annotated[
        int | None, typer.Option("--trials", metavar="N", help="How many settings to try.")
    ] = None,
) -> None:
    """Tune a model's options without labels, and write the best setting as a config.

    If you run it again with the same --out, it resumes where it stopped.
    """
    tuned = bf.tune(source, out, trials=trials, model=model, data=data, **job)
    ranked = tuned.trials.drop(columns="error").sort_values("score", ascending=False, kind="stable")
    print(_as_text(ranked.head(5)))
    print(f"\nTrial {tuned.best.number} is the best of {len(ranked)}.")
    print(f"Its config, to pass to 'pythae-bf run': {out / 'best.yaml'}")


@with_flags()
def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or one checkpoint.")],
    out: Out,
    trust_pickle: TrustPickle = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a run's models as checkpoints that Pythae opens without pythae-bf."""
    _, *seeds = bf.export(run, out, trust_pickle=trust_pickle, overwrite=overwrite)
    several = f" is the reference seed, and {out / 'seeds'} has all {len(seeds)}" * bool(seeds)
    print(f"Exported: {out}{several}.\nHow to use it, and what is lost: {out / 'README.md'}")


@with_flags(benchmark=_BENCHMARK)
def recovery(
    out: Out,
    benchmark: Flags,
    seeds: Seeds = None,
    images: Annotated[
        bool, typer.Option("--images", help="Run the benchmark on synthetic images, not tables.")
    ] = False,
) -> None:
    """Measure how well methods find the true factors of synthetic tables or images.

    If you run it again with the same --out, it resumes, and adds any new methods, families or
    draws.
    """
    from pythae_bf.recovery import run_benchmark, run_calibration
    from pythae_bf.recovery.calibration import calibration_markdown
    from pythae_bf.recovery.summary import markdown, summarise

    if images:
        from pythae_bf.recovery.image_benchmark import image_tables, run_image_benchmark

        if {"draws", "first_draw", "calibration"} & benchmark.keys():
            raise bf.UserError(
                "--draws, --first-draw and --calibration apply only to tables. Leave them out, or "
                "leave out --images."
            )
        print(image_tables(run_image_benchmark(out=out, seeds=seeds, **benchmark)))
    elif benchmark.pop("calibration", False):
        print(calibration_markdown(run_calibration(out=out, seeds=seeds, **benchmark)))
    else:
        print(markdown(summarise(run_benchmark(out=out, seeds=seeds, **benchmark))))
    print(f"The results of each draw: {out / 'draws.csv'}")


def _as_text(table: Any, **layout: int) -> str:
    return table.to_string(float_format="{:.3g}".format, na_rep="", **layout)


def worded_summary(study: Any) -> str:
    """`Study.summary`, with flags in the place of Python's options."""
    from pythae_bf.report import findings

    return "\n".join(Notice.of(line).worded(as_flags) for line in findings(study.results))


def _conclude(findings: str, out: Path) -> None:
    print(f"{findings}\n\nReport: {out / 'report.html'}")
