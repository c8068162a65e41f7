"""A PID controller for the weight of a loss term (Shao et al.'s ControlVAE)."""

import math

import torch
import torch.distributed as dist
from scipy.special import expit
from torch import Tensor, nn

from pythae_bf.models.step import Step


class PIDController(nn.Module):
    """A weight that rises while a measured value is above its set point, and falls below it.

    With e = target - measured, the weight is kp / (1 + exp(e)) - ki sum(e) - kd (e - previous e) +
    minimum, as in ControlVAE (Shao et al., 2020), with anti-windup on the sum. Hold one as an
    attribute of a model: its state is then saved with the model.

    Parameters
    ----------
    kp : float, default=0.01
        Proportional gain.
    ki : float, default=0.001
        Integral gain.
    kd : float, default=0.0
        Derivative gain.
    minimum : float, default=0.0
        Lower bound of the weight.
    maximum : float, default=1.0
        Upper bound of the weight.
    reverse : bool, default=False
        Whether to flip the sign of e.
    """

    def __init__(
        self,
        kp: float = 0.01,
        ki: float = 0.001,
        kd: float = 0.0,
        minimum: float = 0.0,
        maximum: float = 1.0,
        reverse: bool = False,
    ) -> None:
        super().__init__()
        self.kp, self.ki, self.kd = kp, ki, kd
        self.minimum, self.maximum, self.reverse = minimum, maximum, reverse
        self.weight = minimum
        self.integral = 0.0
        self.previous_error = 0.0
        self.steps = 0
        self.distributed = False
        """Set by the trainer, so that all ranks act on their common mean."""

    def forward(
        self, step: Step, measured: Tensor, target: float, maximum: float | None = None
    ) -> float:
        """The weight for this step. Only a training step moves it.

        Parameters
        ----------
        step : Step
            The batch.
        measured : Tensor
            A scalar, or one value per row.
        target : float
            The set point.
        maximum : float, default=None
            Replaces the upper bound for this step, and wins over the lower one.
        """
        maximum = self.maximum if maximum is None else maximum
        if step.progress.training:
            value = measured.detach().mean()
            if self.distributed:
                dist.all_reduce(value)
                value /= dist.get_world_size()
            error = target - float(value)
            # The trainer is about to report a value that is not finite, under its term's name.
            if math.isfinite(error):
                self._move(-error if self.reverse else error, maximum)
        return min(self.weight, maximum)

    def _move(self, error: float, maximum: float) -> None:
        change = error - self.previous_error if self.steps else 0.0
        base = self.minimum + self.kp * float(expit(-error)) - self.kd * change
        # The integral may carry the weight up to a bound and no further, and may always carry it
        # back: the weight then leaves the bound as soon as the error turns.
        integral = self.integral + error
        if self.ki and error > 0:
            integral = min(integral, max(self.integral, (base - self.minimum) / self.ki))
        elif self.ki:
            integral = max(integral, min(self.integral, (base - maximum) / self.ki))
        weight = min(max(base - self.ki * integral, self.minimum), maximum)
        # In one go, since nn.Module makes each assignment slow.
        vars(self).update(
            weight=weight, integral=integral, previous_error=error, steps=self.steps + 1
        )

    def get_extra_state(self) -> Tensor:
        state = [self.weight, self.integral, self.previous_error, self.steps]
        return torch.tensor(state, dtype=torch.float64)

    def set_extra_state(self, state: Tensor) -> None:
        self.weight, self.integral, self.previous_error, steps = state.tolist()
        self.steps = int(steps)
