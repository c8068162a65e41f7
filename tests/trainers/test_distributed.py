import os
import socket
import subprocess
import sys

import pytest
import torch

from pythae_bf.errors import ConfigError
from pythae_bf.models import BaseVAEConfig, BfVAE, BfVAEConfig
from pythae_bf.trainers import Trainer
from tests.trainers import rank


def test_two_processes_on_loopback_stay_in_step(tmp_path):
    # Held here as torchrun does, since a port that we found free could be taken before they start.
    store = torch.distributed.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    port = str(store.port)
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    environment = {
        **os.environ,
        "GLOO_SOCKET_IFNAME": loopback,
        "TORCHELASTIC_USE_AGENT_STORE": "True",
    }
    commands = [[sys.executable, rank.__file__, number, port, tmp_path] for number in "01"]
    children = [subprocess.Popen(command, env=environment) for command in commands]
    try:
        assert [child.wait(timeout=900) for child in children] == [0, 0]
    finally:
        for child in children:
            child.kill()
    first, second = (torch.load(tmp_path / f"{number}.pt") for number in "01")

    # Networks, discriminators, controllers and logs agree across ranks, and after a resume.
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first["resumed"], first["GCVAE"], rtol=0, atol=0)
    assert first["GCVAE"]["weights"]["alpha._extra_state"][-1] == 9
    untrained = rank.build(BfVAE, BfVAEConfig).discriminator.logit.weight
    assert not torch.equal(first["BfVAE"]["weights"]["discriminator.logit.weight"], untrained)
    assert len(list(tmp_path.glob("runs/*/final_model/model.pt"))) == 1

    alone = rank.build(rank.NoDraws, BaseVAEConfig)
    config = rank.settings(16, optimizer_cls="SGD")
    Trainer(alone, rank.DATASET, None, config, folder=tmp_path / "alone").train()
    torch.testing.assert_close(first["NoDraws"]["weights"], alone.state_dict())


def test_a_world_without_a_rank_is_refused(tmp_path):
    config = rank.settings(8, world_size=2)
    with pytest.raises(ConfigError, match="rank must be from 0 to 1"):
        Trainer(rank.build(BfVAE, BfVAEConfig), rank.DATASET, None, config, folder=tmp_path).train()
