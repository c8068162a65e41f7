"""Pythae's BetaVAE, trained until its loss levels off on small images, beside the default.

python -m benchmarks.converged_baseline [FAMILY ...]
"""

import sys
import time

import pythae_bf as bf
from pythae_bf.recovery import IMAGE_FAMILIES
from pythae_bf.recovery.benchmark import matched_correlation

ROWS, SIDE, EPOCHS, BATCH = 5000, 16, 500, 64
BASELINE = {
    "model": {"name": "BetaVAE", "beta": 1, "reconstruction_loss": "bce"},
    "network": {"name": "mlp", "hidden": [256, 128]},
    "training": {"num_epochs": EPOCHS, "per_device_train_batch_size": BATCH, "learning_rate": 1e-3},
}


def main() -> None:
    for family in sys.argv[1:] or ["bars", "balls"]:
        images, factors = IMAGE_FAMILIES[family](ROWS, 0)
        blocks = images.reshape(
            ROWS, -1, SIDE, images.shape[2] // SIDE, SIDE, images.shape[3] // SIDE
        )
        small = (blocks.mean(axis=(3, 5)) / 255).astype("float32")
        for label, settings in {"BetaVAE": BASELINE, "default": {}}.items():
            start = time.process_time()
            trained = bf.train(small, seeds=1, jobs=1, **settings)
            seconds, scores = time.process_time() - start, trained.encode(small).to_numpy()
            mcc = matched_correlation(factors.values, scores[:, scores.std(axis=0) > 0])
            line = f"{family}, {label}: MCC {mcc:.2f} in {seconds:.0f} CPU-seconds"
            if settings:
                fifths = trained.histories["0"]["loss"].to_numpy().reshape(5, -1).mean(axis=1)
                line += f". The loss in each fifth of the training: {fifths.round(2)}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
