from tests.study.conftest import blank_report, quiet_findings, study, table  # noqa: F401
