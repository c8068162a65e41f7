"""GAS with an optimal assignment in place of its greedy step."""

from pythae_bf.api import Aligner, FloatArray, hookimpl
from pythae_bf_plugins.gas import Gas


class Hungarian(Gas):
    """Matches latents so that the sum of their correlations is as large as it can be.

    This is the linear assignment problem (Kuhn, 1955), on the correlations that `gas` uses.
    """

    name = "hungarian"

    def _assign(self, merit: FloatArray) -> list[tuple[int, int]]:
        from scipy.optimize import linear_sum_assignment

        pairs = zip(*linear_sum_assignment(merit, maximize=True), strict=True)
        return [(int(row), int(column)) for row, column in pairs if merit[row, column] > 0]


@hookimpl
def register_aligners() -> list[type[Aligner]]:
    return [Hungarian]
