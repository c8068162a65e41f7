import numpy as np
import pytest

import pythae_bf as bf
from pythae_bf.config.layers import config_values, load_layers, merge_layers
from pythae_bf.config.resolution import resolve_evaluation
from pythae_bf.config.schema import parse_config
from pythae_bf.data import prepare, read
from pythae_bf.errors import ConfigError


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: {name: BfVAE, betta: 1}", r"model\.betta: BfVAE has no such option.*'beta'"),
        ("model: {name: BetaVAE, betta: 1}", r"model\.betta.*'beta'"),
        ("model: {latent_dims: 1}", r"model\.latent_dims.*'latent_dim'"),
        ("model: {name: bfvae}", r"model\.name.*'BfVAE'"),
        ("model: {name: BfVAE, beta: -1}", r"model\.beta.*-1"),
        ("model: {name: BetaVAE, beta: .nan}", r"model\.beta.*finite"),
        ("model: {name: BetaVAE, beta: true}", r"model\.beta.*does not take true or false"),
        ("model: {name: VAE, latent_dim: -1}", r"model\.latent_dim"),
        ("trainig: {}", r"trainig.*'training'"),
        ("training: {num_epoch: 3}", r"training\.num_epoch.*'num_epochs'"),
        ("training: {learning_rate: fast}", r"training\.learning_rate.*'fast'"),
        ("network: {hiden: [3]}", r"network\.hiden.*'hidden'"),
        ("network: {descriptons: {}}", r"network\.descriptons: staged has no .*'descriptions'"),
        ("network: {descriptions: 7}", r"network\.descriptions: expected .*found 7"),
        ("model: {lowest_beta: -1}", r"model\.lowest_beta: expected .*found -1"),
        ("model: {lowest_bet: 1}", r"model\.lowest_bet: StagedVAE has no .*'lowest_beta'"),
        ("model: {lowest_beta: 1}\ntraining: {num_epochs: 0}", r"(?<=yaml, )training\.num_epochs"),
        ("evaluators: {fvhlt: {}}", r"evaluators\.fvhlt.*'fvh_lt'"),
        ("evaluators: {fvh_lt: {range: means}}", r"evaluators\.fvh_lt\.range.*'mean'\?"),
        ("evaluators: {latents: {name: fvh_lt}}", r"evaluators\.latents.*taken"),
        ("evaluators: {../x: {name: fvh_lt}}", "becomes a file name"),
        ("aligner: {rho: high}", r"aligner\.rho.*'high'"),
        ("informative: {rules: x}", r"informative\.rules.*'rule'"),
        ("seeds: 0", "seeds: expected a count"),
        ("seeds: 100000000000", "seeds: expected a count"),
        ("seeds: [1, 1]", "distinct"),
        ("resample: groups", r"data\.group"),
        ("format_version: 99", "Upgrade"),
    ],
)
def test_a_mistake_is_named_before_any_data_is_read(tmp_path, text, message):
    path = tmp_path / "study.yaml"
    path.write_text(f"data: {{source: absent.csv}}\n{text}")
    with pytest.raises(ConfigError, match=rf"study\.yaml, .*{message}"):
        bf.run(path, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_config_without_data_says_so():
    with pytest.raises(ConfigError, match=r"data\.source.*required"):
        bf.run({"seeds": 1})


def test_paths_are_relative_to_the_file_that_gives_them(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/base.yaml").write_text("data: {source: table.csv, test_fraction: 0.1}")
    (tmp_path / "study.yaml").write_text("extends: base/base.yaml\ndata: {exclude: [y]}")
    assert merge_layers(tmp_path / "study.yaml")[0]["data"] == {
        "source": str(tmp_path / "base/table.csv"),
        "test_fraction": 0.1,
        "exclude": ["y"],
    }


def test_of_several_configs_that_one_extends_the_later_wins(tmp_path):
    (tmp_path / "a.yaml").write_text("model: {beta: 1, gamma: 1, C: 1}\nevaluators: [fvh_lt]")
    (tmp_path / "b.yaml").write_text("model: {gamma: 2, C: 2}\nevaluators: [udr]")
    (tmp_path / "c.yaml").write_text("extends: [a.yaml, b.yaml]\nmodel: {C: 3}")
    values = config_values(tmp_path / "c.yaml")
    assert values["model"] == {"beta": 1, "gamma": 2, "C": 3}
    assert list(values["evaluators"]) == ["fvh_lt", "udr"]


@pytest.mark.parametrize("extends", [3, 0, ["a.yaml", 3], {"a.yaml": 1}])
def test_extends_takes_only_paths(extends):
    with pytest.raises(ConfigError, match="extends: expected the path of a config or a list"):
        config_values({"extends": extends})


def test_configs_that_extend_each_other_are_refused(tmp_path):
    (tmp_path / "a.yaml").write_text("extends: a.yaml")
    with pytest.raises(ConfigError, match="in a circle"):
        merge_layers(tmp_path / "a.yaml")


def test_overrides_beat_arguments_which_beat_the_config():
    config = {"model": {"name": "BfVAE", "beta": 1, "gamma": 1, "C": 1}}
    sections = {"model": {"gamma": 2, "C": 2}}
    values = merge_layers("x.csv", config=config, sections=sections, overrides=["model.C=3"])[0]
    assert values["model"] == {"name": "BfVAE", "beta": 1, "gamma": 2, "C": 3}


def test_naming_another_model_keeps_only_the_number_of_latents():
    config = {"model": {"name": "BfVAE", "gamma": 1, "latent_dim": 6}}
    values = merge_layers(config, sections={"model": "VAE"})[0]
    assert values["model"] == {"name": "VAE", "latent_dim": 6}


@pytest.mark.parametrize(("seeds", "expected"), [(3, [0, 1, 2]), ([7, 2], [2, 7])])
def test_seeds_are_a_count_or_a_list(seeds, expected):
    assert parse_config({"seeds": seeds}).seeds == expected


@pytest.mark.parametrize(
    ("config", "overrides", "expected"),
    [
        ({}, [], ["fvh_lt", "dbsr_ls", "udr"]),
        ({}, ["evaluators.fvh_lt.steps=5"], ["fvh_lt", "dbsr_ls", "udr"]),
        ({}, ["evaluators.dbsr_ls=false", "evaluators.mig={}"], ["fvh_lt", "udr", "mig"]),
        ({"evaluators": {"dbsr_ls": False}}, [], ["fvh_lt", "udr"]),
        ({"evaluators": ["mig"]}, ["evaluators.fvh_lt.steps=5"], ["mig", "fvh_lt"]),
    ],
)
def test_listing_evaluators_replaces_the_defaults_and_setting_one_does_not(
    config, overrides, expected
):
    parsed = load_layers(config, overrides=overrides)
    assert (
        list(
            resolve_evaluation(
                parsed, prepare(read(np.eye(20), parsed.data), parsed.data)
            ).evaluators
        )
        == expected
    )


def test_excluding_another_column_keeps_those_of_the_config():
    config = {"data": {"source": "x.csv", "exclude": "outcome"}}
    values = merge_layers(config, sections={"data": {"exclude": ["pH"]}})[0]
    assert values["data"]["exclude"] == ["outcome", "pH"]
