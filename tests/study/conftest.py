import pytest

import pythae_bf as bf
from pythae_bf.config.yaml_io import dump_yaml
from tests.study.tiny import tiny, two_factors


@pytest.fixture(autouse=True)
def quiet_findings(recwarn):
    """Three epochs rightly draw warnings. A test that wants one asks with `pytest.warns`."""


HOSTILE = {"a1": "=SUM(A1)", "b1": "<b>$x$</b>"}


@pytest.fixture(scope="module")
def table():
    return two_factors(200).rename(columns=HOSTILE)


@pytest.fixture(scope="module")
def study(table, tmp_path_factory):
    home = tmp_path_factory.mktemp("run")
    table.assign(id=[f"+row{i}" for i in range(200)]).to_csv(home / "table.csv", index=False)
    config = tiny(
        data={"source": "table.csv", "id": "id"},
        training={"num_epochs": 40},
        seeds=3,
        reference={"runs": 1},
        evaluators={"fvh_lt": {"steps": 50}, "dbsr_ls": {}, "udr": {}, "mig": {}},
    )
    (home / "study.yaml").write_text(dump_yaml(config))
    return bf.run(home / "study.yaml", home / "out", jobs=1)
