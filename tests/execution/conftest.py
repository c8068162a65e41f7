from tests.study.conftest import blank_report, quiet_findings  # noqa: F401
