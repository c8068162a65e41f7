import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from pythae_bf.trainers.ensemble.tape import Tape


def written_constant(x):
    total = torch.tensor([1.0, 2.0, 3.0])
    total += x.sum(dim=0)
    return total


def reshaped_in_place(x):
    column = x.sum(dim=1, keepdim=True).exp() + 0
    first = column * x
    return first.sum(dim=1) + column.clone().squeeze_(1)


def filled_by_slices(x):
    whole = torch.zeros(len(x), 6)
    whole[:, ::2] += x
    whole[0] *= 2
    return whole.T.contiguous()


FUNCTIONS = [
    written_constant,
    reshaped_in_place,
    filled_by_slices,
    lambda x: x.gather(0, x.detach().argsort(dim=0)).cumsum(dim=0),
    lambda x: torch.where(x > 0, x.double().sqrt().nan_to_num().detach(), -x).float(),
    lambda x: functional.layer_norm(x, (3,)).softmax(dim=1),
    lambda x: torch.linalg.cholesky(x.T @ x + torch.eye(3)),
    lambda x: x[x.detach().argmax(dim=0)] + torch.stack(x.unbind(1), dim=1).logsumexp(dim=0),
    lambda x: torch.cdist(x, x + 1).max(dim=1).values,
]


def with_gradient(function, x):
    value = function(x)
    return value, *torch.autograd.grad(value.square().sum(), x)


@pytest.mark.parametrize("function", FUNCTIONS)
@settings(max_examples=4)
@given(rows=st.integers(1, 9), seed=st.integers(0, 99))
def test_a_replay_gives_what_running_again_gives(function, rows, seed):
    first, *later = torch.randn(3, rows, 3, generator=torch.Generator().manual_seed(seed))
    x = first.clone().requires_grad_()
    with Tape() as tape:
        results = with_gradient(function, x)
    for values in later:
        x.data.copy_(values)
        tape.replay()
        torch.testing.assert_close(results, with_gradient(function, values.requires_grad_()))


def test_a_replay_draws_on_from_the_generator():
    generator, twin = (torch.Generator().manual_seed(5) for _ in range(2))

    def draws(source):
        return torch.randn(4, generator=source) + torch.empty(4).uniform_(generator=source)

    with Tape() as tape:
        found = draws(generator)
    for _ in range(3):
        assert torch.equal(found, draws(twin))
        tape.replay()
