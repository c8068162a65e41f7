"""Anderson acceleration of a fixed-point iteration (Walker and Ni, 2011), with a safeguard."""

import numpy as np

from pythae_bf.api import FloatArray

_MEMORY = 8


class Anderson:
    """Goes to the mixture of the last few iterates whose moves cancel best.

    A mixture that lengthens the next move is taken back, so the moves shrink as they would without.
    """

    def __init__(self, size: int) -> None:
        self._move_changes, self._target_changes = np.zeros((2, _MEMORY, size))
        self._products = np.zeros((_MEMORY, _MEMORY))
        self._count = 0
        self._last: tuple[FloatArray, FloatArray] | None = None

    def advance(self, point: FloatArray, move: FloatArray) -> FloatArray:
        """Where to go from `point`, given that the plain iteration goes to `point + move`."""
        move, target = move.ravel(), (point + move).ravel()
        last, self._last = self._last, (move, target)
        if last is None:
            return target.reshape(point.shape)
        last_move, last_target = last
        if self._count and move @ move > last_move @ last_move:
            self._count, self._last = 0, None
            return last_target.reshape(point.shape)
        slot, used = self._count % _MEMORY, min(self._count + 1, _MEMORY)
        self._count += 1
        self._move_changes[slot] = move - last_move
        self._target_changes[slot] = target - last_target
        changes, products = self._move_changes[:used], self._products[:used, :used]
        products[slot] = products[:, slot] = changes @ changes[slot]
        mixture = np.linalg.lstsq(products, changes @ move, rcond=1e-10)[0]
        return (target - mixture @ self._target_changes[:used]).reshape(point.shape)
