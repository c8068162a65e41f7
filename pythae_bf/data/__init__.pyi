from .dataset import Dataset as Dataset
from .preprocessing.scaling import Prepared as Prepared
from .preprocessing.scaling import prepare as prepare
from .reading import DataOptions as DataOptions
from .reading import prepare_like as prepare_like
from .reading import read as read
from .schema import Schema as Schema
