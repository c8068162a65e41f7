"""The recovery benchmark: does a method find the factors that a table was made from?"""

from pythae_bf.recovery.benchmark import run_benchmark
from pythae_bf.recovery.calibration import run_calibration
from pythae_bf.recovery.families import FAMILIES, Draw, draw
from pythae_bf.recovery.summary import summarise

__all__ = ["FAMILIES", "Draw", "draw", "run_benchmark", "run_calibration", "summarise"]
