"""The recovery benchmark: does a method find the factors that a table was made from?"""

from pythae_bf.recovery.benchmark import run_benchmark
from pythae_bf.recovery.calibration import run_calibration
from pythae_bf.recovery.families import FAMILIES, Draw, draw
from pythae_bf.recovery.image_benchmark import run_image_benchmark
from pythae_bf.recovery.image_families import IMAGE_FAMILIES
from pythae_bf.recovery.summary import summarise

__all__ = [
    "FAMILIES",
    "IMAGE_FAMILIES",
    "Draw",
    "draw",
    "run_benchmark",
    "run_calibration",
    "run_image_benchmark",
    "summarise",
]
