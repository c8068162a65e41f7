"""Times `bf.evaluate` with FVH-LT alone, against Algorithm 1 of the bfVAE paper.

The checkpoint is a stock Pythae VAE with 8 latents, trained by Pythae on 2,000 x 40 rows. Our time
is the whole call: loading, FVH-LT with L = 1,000, the model's profile and the verdicts.
"""

import tempfile
from pathlib import Path

import evaluation_cases as cases
import numpy as np
from fvh_lt import literal
from pythae.models import VAE, VAEConfig
from pythae.pipelines import TrainingPipeline
from pythae.trainers import BaseTrainerConfig

import pythae_bf as bf
from pythae_bf.adapters import adapt
from pythae_bf.api import FloatArray, Rows, Seed
from pythae_bf.checkpoints import find_checkpoints, load_checkpoint
from pythae_bf_plugins.fvh_lt import FvhLt

ROWS, FEATURES, FACTORS, LATENTS = 2000, 40, 5, 8
OPTIONS = {"steps": 1000, "range": "fixed", "half_width": 2}


def table() -> FloatArray:
    """Blocks of features that follow one factor each, within the range of Pythae's decoder."""
    rng = np.random.default_rng(0)
    common = rng.standard_normal((ROWS, FACTORS))[:, np.arange(FEATURES) % FACTORS]
    return (1 / (1 + np.exp(-4 * common - rng.standard_normal(common.shape)))).astype(np.float32)


def checkpoint(x: FloatArray, folder: Path) -> Path:
    if not any(folder.glob("*/final_model")):
        model = VAE(VAEConfig(input_dim=(FEATURES,), latent_dim=LATENTS, reconstruction_loss="bce"))
        config = BaseTrainerConfig(output_dir=str(folder), num_epochs=30, learning_rate=2e-3)
        TrainingPipeline(model=model, training_config=config)(train_data=x)
    return find_checkpoints(folder)[0]


def main() -> None:
    parser = cases.parser(__doc__)
    parser.add_argument("--literal-rows", type=int, default=ROWS, help="its time is scaled to all")
    arguments, x = parser.parse_args(), table()
    cases.use_threads(arguments.threads)
    with tempfile.TemporaryDirectory() as scratch:
        path = checkpoint(x, (arguments.models or Path(scratch)) / "stock")

        def ours() -> bf.Study:
            return bf.evaluate(path, x, evaluators={"fvh_lt": OPTIONS}, threads=arguments.threads)

        (study, first), (_, again) = cases.timed(ours), cases.timed(ours)
        seed = Seed.of(adapt(load_checkpoint(path), x.shape[1:]), Rows.from_array(x))
    few = arguments.literal_rows
    expected, theirs = cases.timed(lambda: literal(seed, FvhLt(**OPTIONS), few))
    theirs *= ROWS / few
    alone = cases.timed(lambda: FvhLt(**OPTIONS).evaluate(seed))[1]
    print(f"baseline {theirs:.1f} s; FVH-LT by itself {alone:.2f} s")
    for title, seconds in ("first call", first), ("second call", again):
        print(f"bf.evaluate, {title}: {seconds:.2f} s, {theirs / seconds:.0f} times as fast")
    # A study renumbers the latents, and draws from the posterior for its rows in another order.
    found = study.results.evaluators["fvh_lt"].matrix
    error = np.abs(found[:, None] - expected).max(axis=2).min(axis=1).max() / expected.max()
    print(f"difference {error:.1e} of the largest entry; {len(study.informative)} factors found")


if __name__ == "__main__":
    main()
