"""Conformance checks for models, rotations, evaluators and aligners.

    @pytest.mark.parametrize("check", checks("MyModel", MyEvaluator), ids=str)
    def test_conformance(check):
        check()

`pythae-bf check` runs the same checks.
"""

from pythae_bf.testing.collect import Check, checks

__all__ = ["Check", "checks"]
