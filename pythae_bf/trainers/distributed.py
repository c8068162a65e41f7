"""Keeping the processes of a distributed training in step."""

from collections.abc import Iterable

import torch
import torch.distributed as dist
from pythae.trainers import BaseTrainerConfig
from torch import Tensor, nn

from pythae_bf.errors import ConfigError


def join_group(config: BaseTrainerConfig, device: str) -> bool:
    """Join the process group that `config` describes. False if the caller had already made one."""
    if not 0 <= config.rank < config.world_size:
        raise ConfigError(
            f"With world_size {config.world_size}, rank must be from 0 to {config.world_size - 1}, "
            f"and it is {config.rank}. Set it in the training config, or start with torchrun."
        )
    if dist.is_initialized():
        return False
    # Pythae's default backend serves GPUs only.
    backend = "gloo" if device == "cpu" and config.dist_backend == "nccl" else config.dist_backend
    dist.init_process_group(backend, world_size=config.world_size, rank=config.rank)
    return True


def copy_first_rank(tensors: Iterable[Tensor]) -> None:
    """Give every rank the values of rank 0."""
    for tensor in tensors:
        dist.broadcast(tensor.detach(), src=0)


def average_gradients(parameters: Iterable[nn.Parameter]) -> None:
    """Replace each gradient with its mean over the ranks, in one message."""
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    # A rank whose batch did not use a parameter must still send as many numbers as the others.
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in trained]
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    dist.all_reduce(flat)
    flat /= dist.get_world_size()
    for parameter, mean in zip(trained, flat.split([p.numel() for p in trained]), strict=True):
        parameter.grad = mean.view_as(parameter)


def average_values(values: dict[str, float], device: str) -> dict[str, float]:
    """The mean of each value over the ranks."""
    totals = torch.tensor(list(values.values()), dtype=torch.float64, device=device)
    dist.all_reduce(totals)
    return dict(zip(values, (totals / dist.get_world_size()).tolist(), strict=True))
