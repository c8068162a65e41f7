from tests.study.conftest import quiet_findings, study, table  # noqa: F401
