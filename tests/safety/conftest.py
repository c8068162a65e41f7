from tests.study.conftest import quiet_findings  # noqa: F401
