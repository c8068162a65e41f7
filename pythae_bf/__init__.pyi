from .api import hookimpl as hookimpl
from .api.lssi import lssi as lssi
from .config.schema import StudyConfig as StudyConfig
from .errors import UserError as UserError
from .estimator import LatentFactors as LatentFactors
from .jobs.compare import compare as compare
from .jobs.evaluate import evaluate as evaluate
from .jobs.export import export as export
from .jobs.rotate import rotate as rotate
from .jobs.run import run as run
from .jobs.run import train as train
from .jobs.tune import tune as tune
from .pythae_api import AutoModel as AutoModel
from .pythae_api import TrainingPipeline as TrainingPipeline
from .pythae_api import register_with_pythae as register_with_pythae
from .registry import load_plugin as load_plugin
from .registry import register as register
from .study.study import Study as Study
from .study.study import load as load

__version__: str
