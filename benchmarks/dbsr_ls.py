"""Times DBSR-LS against restarted FISTA on a simulated table of 640 x 20,264 with 15 latents.

Both solve the paper's objective. FISTA gets the same proximal step, and runs until its objective
is as low as ours. The default, which has a ridge, and additive DBSR are timed too.
"""

from functools import partial
from itertools import count

import evaluation_cases as cases
import numpy as np

from pythae_bf.api import FloatArray, Seed
from pythae_bf_plugins.dbsr_additive import DbsrAdditive
from pythae_bf_plugins.dbsr_ls import DbsrLs
from pythae_bf_plugins.dbsr_ls.penalty import Penalty


def fista(seed: Seed, penalty: Penalty, goal: float, most: int) -> tuple[FloatArray, float, int]:
    """D + B as (features, latents), its objective and the iterations, stopping at `goal`."""
    x, m = seed.rows.flat().astype(float), seed.codes.mean.astype(float)
    x, m, n = (x - x.mean(axis=0)) / x.std(axis=0), m - m.mean(axis=0), len(x)
    step = n / np.linalg.eigvalsh(x @ x.T)[-1]
    c = ahead = np.zeros((x.shape[1], m.shape[1]))
    residual, residual_ahead, t = m, m, 1.0
    for iteration in count(1):
        new = penalty.prox(ahead + step / n * (residual_ahead.T @ x).T, step)
        new_residual = m - x @ new
        objective = np.vdot(new_residual, new_residual) / (2 * n) + penalty.value(new)
        if objective <= goal or iteration == most:
            break
        if np.vdot(ahead - new, new - c) > 0:
            t = 1.0
        t_next = (1 + np.sqrt(1 + 4 * t**2)) / 2
        momentum = (t - 1) / t_next
        ahead = new + momentum * (new - c)
        residual_ahead = new_residual + momentum * (new_residual - residual)
        c, residual, t = new, new_residual, t_next
    return new, float(objective), iteration


def main() -> None:
    parser = cases.parser(__doc__)
    parser.add_argument("--lambda-d", type=float, help="by default, chosen from the data")
    parser.add_argument("--lambda-b", type=float)
    parser.add_argument("--max-iterations", type=int, default=2500, help="FISTA's limit")
    arguments = parser.parse_args()
    cases.use_threads(arguments.threads)
    seed = cases.wide(arguments.models)
    evaluator = DbsrLs(lambda_d=arguments.lambda_d, lambda_b=arguments.lambda_b, ridge=0)
    found, our_time = cases.timed(partial(evaluator.evaluate, seed))
    peak, details = cases.peak_gb(), found.details
    ours = (found.tables["D"] + found.tables["B"]).to_numpy().T
    penalty = Penalty(details["lambda_d"], details["lambda_b"])
    goal = details["objective"] * (1 + evaluator.tolerance)
    (theirs, objective, iterations), their_time = cases.timed(
        partial(fista, seed, penalty, goal, arguments.max_iterations)
    )
    bound = "" if objective <= goal else "at least "
    print(
        f"lambda_d {penalty.lambda_d:.3g}, lambda_b {penalty.lambda_b:.3g}, "
        f"{ours.any(axis=1).sum():,} features kept: baseline {bound}{their_time:.1f} s, "
        f"ours {our_time:.2f} s, {bound}{their_time / our_time:.0f} times as fast\n"
        f"  objective {details['objective']:.8g} after {details['iterations']:,} iterations "
        f"(gap {details['duality_gap']:.0e}); FISTA's {objective:.8g} after {iterations:,}\n"
        f"  coefficients differ by {np.abs(ours - theirs).max() / np.abs(ours).max():.1e} of the "
        f"largest; peak memory {peak:.2f} GB, training included"
    )
    for other in (DbsrLs(), DbsrAdditive()):
        found, seconds = cases.timed(partial(other.evaluate, seed))
        named = found.matrix.any(axis=0).sum()
        print(f"{other.title} by default: {seconds:.2f} s, {named:,} features named")


if __name__ == "__main__":
    main()
