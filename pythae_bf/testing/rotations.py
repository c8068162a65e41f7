"""The checks of a rotation. Each public function is one, and they run in this order."""

from dataclasses import replace
from unittest import SkipTest

import numpy as np

from pythae_bf._utils.rng import private_rng
from pythae_bf.adapters.rotating import RotatedModel, choose_axes
from pythae_bf.api import Condition, FloatArray, LatentModel, Rows
from pythae_bf.testing.toy import FACTORS, LATENTS, Setting, ToyModel, toy_rows
from pythae_bf.testing.trial import ComponentTrial, require


def gives_invertible_axes(trial: ComponentTrial) -> None:
    """It gives new axes for a table, for images, with conditions, and without variances."""
    lacking = Setting(lacks=("variances", "kl"))
    for setting in (Setting(), Setting(images=True), Setting(conditional=True), lacking):
        _matrix(trial, ToyModel(setting, 0), _rows(setting))


def takes_a_constant_feature(trial: ComponentTrial) -> None:
    """A feature and a latent that never vary do not spoil the axes."""
    setting = Setting(constants=True)
    _matrix(trial, ToyModel(setting, 0), _rows(setting))


def is_orthogonal_if_it_says_so(trial: ComponentTrial) -> None:
    """If it sets `orthogonal`, its axes are at right angles."""
    if not trial.make().orthogonal:
        raise SkipTest("it does not claim to be orthogonal")
    matrix = _matrix(trial, _mixed(1), _rows(Setting()))
    require(np.allclose(matrix @ matrix.T, np.eye(LATENTS), atol=1e-4), "Its axes are oblique.")


def undoes_a_mixing(trial: ComponentTrial) -> None:
    """It finds a factor on the same axis, however the model's latents were mixed."""
    rows, scores = _rows(Setting()), []
    for model in (_mixed(1), _mixed(2)):
        scores.append(model.codes(rows).mean @ _matrix(trial, model, rows)[:FACTORS].T)
    alike = np.abs(np.corrcoef(scores[0].T, scores[1].T)[:FACTORS, FACTORS:]).max()
    require(
        alike > 0.995,
        "For two differently mixed copies of a model, the rotated latents correlate at "
        f"{alike:.3f} at most, and should be nearly identical.",
    )


def same_input_same_result(trial: ComponentTrial) -> None:
    """It gives the same axes each time."""
    rotation, rows, found = trial.make(), _rows(Setting()), []
    for state in range(2):
        with private_rng(state):
            found.append(choose_axes(_mixed(1), rows, rotation).matrix)
    require(
        np.allclose(found[0], found[1]),
        "Its axes change from call to call. Seed any random starts.",
    )


def _rows(setting: Setting) -> Rows:
    """With the first true factor as a label, for a rotation that needs a target."""
    rows = toy_rows(setting)
    assert rows.factors is not None
    labels = rows.factors.values[:, :1].astype(np.float32)
    return replace(rows, labels=labels, label_layout=(Condition("a", (0,)),))


def _mixed(seed: int) -> LatentModel:
    mixing = np.eye(LATENTS)
    draws = np.random.default_rng(seed).standard_normal((FACTORS, FACTORS))
    mixing[:FACTORS, :FACTORS] = np.linalg.qr(draws)[0]
    model = RotatedModel(ToyModel(Setting(), 0), mixing)
    model.own_prior = False  # The mixing is orthogonal.
    return model


def _matrix(trial: ComponentTrial, model: LatentModel, rows: Rows) -> FloatArray:
    return choose_axes(model, rows, trial.make()).matrix
