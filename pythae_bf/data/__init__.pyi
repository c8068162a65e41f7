from .dataset import Dataset as Dataset
from .options import DataOptions as DataOptions
from .options import is_named as is_named
from .preprocessing.scaling import Prepared as Prepared
from .preprocessing.scaling import prepare as prepare
from .reading import prepare_like as prepare_like
from .reading import read as read
from .schema import Schema as Schema
