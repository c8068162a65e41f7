"""Loggers for TensorBoard, MLflow and Weights & Biases. Each needs the extra of its name."""

import os
from pathlib import Path
from typing import Any, Literal, Self

from pythae_bf.api import LoggedSeed, Logger, UserError, hookimpl, import_extra


class TensorBoard(Logger):
    """Writes event files to `tensorboard/` in the job's folder, with a run for each seed."""

    name = "tensorboard"

    def set_up(self, root: Path) -> Self:
        import_extra("tensorboard", "tensorboard", "The logger tensorboard")
        return self

    def callback(self, seed: LoggedSeed) -> Any:
        from pythae_bf_plugins.loggers.callbacks import TensorBoardCallback

        return TensorBoardCallback(seed.root / "tensorboard" / seed.name)


class MLflow(Logger):
    """Logs each seed as an MLflow run."""

    name = "mlflow"

    tracking_uri: str | None = None
    """The store. By default MLFLOW_TRACKING_URI, or else `mlflow.db` in the job's folder."""
    experiment: str | None = None
    """The experiment's name. By default, that of the job's folder."""

    def set_up(self, root: Path) -> Self:
        mlflow = import_extra("mlflow", "mlflow", "The logger mlflow")
        local = f"sqlite:///{(root / 'mlflow.db').as_posix()}"
        uri = self.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or local
        # Workers that made the store or the experiment at the same time would collide.
        client, name = mlflow.MlflowClient(uri), self.experiment or root.name
        if (experiment := client.get_experiment_by_name(name)) is None:
            client.create_experiment(name)
        elif experiment.lifecycle_stage == "deleted":
            raise UserError(
                f"The MLflow experiment {name!r} was deleted, so nothing can be logged to it. "
                "Restore it, or name another in loggers.mlflow.experiment."
            )
        return self.model_copy(update={"tracking_uri": uri, "experiment": name})

    def callback(self, seed: LoggedSeed) -> Any:
        from pythae_bf_plugins.loggers.callbacks import MLflowRun

        return MLflowRun(seed, str(self.tracking_uri), str(self.experiment))


class WeightsAndBiases(Logger):
    """Logs each seed as a run of Weights & Biases, and groups the seeds of one model."""

    name = "wandb"

    project: str = "pythae-bf"
    """The project's name."""
    entity: str | None = None
    """The user or the team. By default, that of the login."""
    mode: Literal["online", "offline"] | None = None
    """By default WANDB_MODE, or else online. Offline runs wait in `wandb/` in the job's folder."""

    def set_up(self, root: Path) -> Self:
        wandb = import_extra("wandb", "wandb", "The logger wandb")
        if (self.mode or wandb.setup().settings.mode) == "online":
            try:
                wandb.login(verify=True)
            except wandb.Error as error:
                raise UserError(
                    "The login to Weights & Biases failed. Run 'wandb login', or set "
                    f"loggers.wandb.mode to offline. {error}"
                ) from None
        return self

    def callback(self, seed: LoggedSeed) -> Any:
        from pythae_bf_plugins.loggers.callbacks import WandbRun

        return WandbRun(seed, **self.model_dump(exclude_none=True))


@hookimpl
def register_loggers() -> list[type[Logger]]:
    return [TensorBoard, MLflow, WeightsAndBiases]
