import shutil
import warnings

import pytest

import pythae_bf as bf
from pythae_bf import report
from pythae_bf.errors import StudyWarning
from tests.publishing.tables import QUICK, questionnaire


def _blank(*_):
    return report.Report("<html></html>", {})


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch, recwarn):
    monkeypatch.setattr(report, "render", _blank)


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The default model on the questionnaire. Tests that change it take `copy`."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", StudyWarning)
        patch.setattr(report, "render", _blank)
        folder = tmp_path_factory.mktemp("questionnaire")
        return bf.run(questionnaire(), folder, exclude="truth", **QUICK)


@pytest.fixture
def copy(study, tmp_path):
    return bf.load(shutil.copytree(study.folder, tmp_path / "run"))
