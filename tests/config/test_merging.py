import copy

from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.config.merging import dotted, merge

KEYS = st.sampled_from(["a", "b", "c"])
TREES = st.dictionaries(KEYS, st.recursive(st.integers(), lambda t: st.dictionaries(KEYS, t)))


def leaves(tree, path=()):
    if not isinstance(tree, dict):
        return {path: tree}
    return {p: v for key, part in tree.items() for p, v in leaves(part, (*path, key)).items()}


@given(TREES, TREES)
def test_the_upper_layer_wins_and_neither_is_changed(base, over):
    before = copy.deepcopy((base, over))
    merged = merge(base, over)
    assert leaves(over).items() <= leaves(merged).items()
    assert all(merged[key] == base[key] for key in base.keys() - over.keys())
    assert merge(merged, over) == merged
    assert (base, over) == before


def test_a_dotted_key_replaces_its_one_value_and_starts_nothing_afresh():
    base = {"model": {"name": "BfVAE", "beta": 2}, "training": {"optimizer_params": {"eps": 1}}}
    changes = {"model.name": "BetaVAE", "training.optimizer_params": {"momentum": 0.9}}
    assert merge(base, dotted(changes)) == {
        "model": {"name": "BetaVAE", "beta": 2},
        "training": {"optimizer_params": {"momentum": 0.9}},
    }


def test_evaluators_and_exclusions_are_replaced_unless_they_add():
    base = {"evaluators": {"a": {"x": 1}, "b": False}, "data": {"exclude": "y"}}
    over = {"evaluators": ["c", "a"], "data": {"exclude": ["z"]}}
    assert merge(base, over) == {"evaluators": {"c": {}, "a": {"x": 1}}, "data": {"exclude": ["z"]}}
    assert merge(base, over, ["evaluators", "data.exclude"]) == {
        "evaluators": {"a": {"x": 1}, "b": False, "c": {}},
        "data": {"exclude": ["y", "z"]},
    }
