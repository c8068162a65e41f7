"""Times the default evaluators on 64 by 64 sprites, and FVH-LT's sampling against quadrature."""

from dataclasses import replace

import evaluation_cases as cases
import numpy as np

from pythae_bf_plugins.dbsr_ls import DbsrLs
from pythae_bf_plugins.fvh_lt import FvhLt


def main() -> None:
    arguments = cases.parser(__doc__).parse_args()
    cases.use_threads(arguments.threads)
    seed = cases.sprites(arguments.models)
    (sampled, fast), (exact, slow), (_, regression) = (
        cases.timed(lambda one=one: one.evaluate(replace(seed, rng=np.random.default_rng(0))))
        for one in (FvhLt(), FvhLt(tolerance=0.01), DbsrLs())
    )
    errors = (sampled.matrix - exact.matrix) / exact.matrix.max()
    print(
        f"FVH-LT: quadrature {slow:.1f} s, sampled {fast:.1f} s, {slow / fast:.1f} times as fast\n"
        f"  as shares of the largest entry: worst error {np.abs(errors).max():.3f}, stated "
        f"{sampled.details['error']:.3f}, root mean square {np.sqrt(np.mean(errors**2)):.4f}\n"
        f"DBSR-LS: {regression:.1f} s"
    )


if __name__ == "__main__":
    main()
