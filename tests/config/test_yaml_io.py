import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.config.layers import merge_layers
from pythae_bf.config.yaml_io import dump_yaml, read_yaml
from pythae_bf.errors import ConfigError


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "config.yaml"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_yaml(path)

    return read


def test_plain_scalars_mean_what_they_look_like(read):
    values = read("a: [1e-4, NO, on, 010, 2020-01-02, 1:30, true, null, -3, .5]")["a"]
    assert values == [0.0001, "NO", "on", "010", "2020-01-02", "1:30", True, None, -3, 0.5]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows_reads_the_same(read, encoding):
    assert read("data:\r\n  exclude: [größe]\r\n".encode(encoding)) == {
        "data": {"exclude": ["größe"]}
    }


def test_anchors_and_merges_work(read):
    assert read("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}")["b"] == {"p": 1, "q": 3}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(40)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(BOMB, "aliases", id="alias bomb"),
        pytest.param(MERGE_BOMB, "aliases", id="merge bomb"),
        pytest.param("a: " + "[" * 40 + "]" * 40, "levels deep", id="deep"),
        pytest.param("a: " + "[" * 5000 + "]" * 5000, "levels deep|nesting depth", id="very deep"),
        pytest.param("a: " + "x" * 5_000_000, "4 MB", id="large"),
        ("a: &a [*a]", "contains itself"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("seeds: 1\nseeds: 2", "line 2: 'seeds' is given twice"),
        ("data:\n\tsource: x", "line 2.*tab"),
        ('data: {source: "C:\\Users\\x.csv"}', "single quotes"),
        ("data:\n  source:\xa0x\n  id: y", "Line 2 has a no-break space"),
        ("```yaml\nseeds: 1\n```", "remove the ```"),
        ("", "found nothing"),
        ("- a\n- b", "expected sections"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ConfigError, match=message):
        read(content)


TRICKY = st.sampled_from(["1e3", "NO", "010", "null", "", "=x", "<<", "1_000", "-.5", "1e-4"])
SCALARS = TRICKY | st.text(max_size=8) | st.integers() | st.floats(allow_nan=False) | st.booleans()


@given(st.lists(SCALARS, max_size=6))
def test_what_is_written_reads_back_here_and_in_plain_pyyaml(read, values):
    text = dump_yaml({"a": values})
    assert read(text) == yaml.safe_load(text) == {"a": values}


def test_overrides_set_nested_values_and_leave_the_original():
    base = {"model": {"beta": 1, "gamma": 2}}
    changed, _ = merge_layers(
        base, overrides=["model.beta=1e-2", "network.hidden=[4, 2]", "a.b=x=y"]
    )
    assert changed["model"] == {"beta": 0.01, "gamma": 2}
    assert changed["network"] == {"hidden": [4, 2]}
    assert changed["a"] == {"b": "x=y"}
    assert base == {"model": {"beta": 1, "gamma": 2}}


@pytest.mark.parametrize("override", ["model.beta", "=1", "model..beta=1", "seeds.count=2"])
def test_a_malformed_override_is_refused(override):
    with pytest.raises(ConfigError):
        merge_layers({"seeds": 3}, overrides=[override])
