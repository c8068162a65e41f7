"""Checkpoints that Pythae's own trainer wrote, for every model class and several variants."""

import os
import sys
from importlib import import_module

import pytest
from pythae.models import AutoModel

from pythae_bf.adapters import adapt
from pythae_bf.checkpoints import find_checkpoints, load_checkpoint
from pythae_bf.errors import CheckpointError
from tests.checkpoints.stock import assert_matches_own_pass, rows


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_all_of_the_zoo_decodes_as_pythae_does(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())  # the script sets a variable
    # Pythae's loader, the reference here, needs this on the newest torch.
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(shared / "tools")
    maker = import_module("make_pythae_zoo")
    zoo = maker.entries()
    refused = []
    for name, entry in zoo.items():
        shape = entry[1]
        maker.train(maker.build(*entry), shape, tmp_path / name)
        (folder,) = find_checkpoints(tmp_path / name)
        model = load_checkpoint(folder, trust_pickle=name == "VAE__custom")
        try:
            adapter = adapt(model, shape)
        except CheckpointError:
            refused.append(name)
            continue
        original = AutoModel.load_from_folder(str(folder))
        assert_matches_own_pass(adapter, original, rows(4, shape), monkeypatch)
    assert (len(zoo), refused) == (32, ["VQVAE__resnet_mnist"])
