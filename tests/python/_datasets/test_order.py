"""Shuffling and splitting with no memory for each sample."""

import itertools

import pytest
import torch
from torch.utils.data import DistributedSampler, RandomSampler
from torchvision import transforms

import stoker
from support.images import assert_same


@pytest.fixture
def hundred(tmp_path):
    (tmp_path / "list").write_text("".join(f"{number}.jpg {number}\n" for number in range(100)))
    return stoker.ImageList(tmp_path / "list", loader=len)


def epoch(loader):
    return torch.cat([targets for _, targets in loader]).tolist()


def test_each_epoch_is_a_new_permutation_that_follows_the_seed(hundred):
    loader = stoker.DataLoader(hundred, 7, shuffle=True)
    assert type(loader.sampler) is not RandomSampler
    torch.manual_seed(1)
    first, second = epoch(loader), epoch(loader)
    assert sorted(first) == sorted(second) == list(range(100))
    assert len({tuple(first), tuple(second), tuple(range(100))}) == 3
    torch.manual_seed(1)
    assert epoch(loader) == first


def test_a_sampler_is_obeyed(hundred):
    assert epoch(stoker.DataLoader(hundred, 7, sampler=[5, 3, 99])) == [5, 3, 99]
    assert epoch(stoker.DataLoader(hundred, 7)) == list(range(100))


@pytest.mark.parametrize("drop_last", [False, True])
def test_ranks_share_an_epoch_as_torchs_do(hundred, drop_last):
    def shares(number):
        samplers = [hundred.sampler(3, rank, drop_last=drop_last) for rank in range(3)]
        for sampler in samplers:
            sampler.set_epoch(number)
        return [list(sampler) for sampler in samplers]

    assert [len(share) for share in shares(0)] == [33 if drop_last else 34] * 3
    assert len(set(itertools.chain(*shares(0)))) == (99 if drop_last else 100)
    assert shares(0) == shares(0) != shares(1)
    assert list(hundred.sampler(3, 2, False, 0, drop_last)) == list(
        DistributedSampler(hundred, 3, 2, False, 0, drop_last)
    )


def test_the_launchers_variables_give_the_rank(hundred, monkeypatch):
    early = hundred.sampler()  # Made before the ranks were started.
    assert len(early) == 100
    monkeypatch.setenv("WORLD_SIZE", "4")
    with pytest.raises(ValueError, match="pass rank="):
        list(early)
    monkeypatch.setenv("RANK", "1")
    assert (len(early), list(early)) == (25, list(hundred.sampler(4, 1)))


@pytest.mark.parametrize("by_rank", [False, True])
def test_it_resumes_exactly(folder, by_rank):
    def make():
        dataset = stoker.ImageFolder(folder, transforms.Compose([transforms.RandomCrop(32), transforms.ToTensor()]))
        return stoker.DataLoader(dataset, 3, **{"sampler": dataset.sampler(2, 1)} if by_rank else {"shuffle": True})

    loader, resumed = make(), make()
    if by_rank:
        loader.sampler.set_epoch(4)
    batches = iter(loader)
    next(batches)
    state = loader.state_dict()
    rest = [*batches, *loader]
    resumed.load_state_dict(state)
    assert_same([*resumed, *resumed], rest)


def test_accelerate_splits_it_once(hundred):
    prepare = pytest.importorskip("accelerate.data_loader").prepare_data_loader

    def share(rank):
        torch.manual_seed(rank)
        loader = prepare(stoker.DataLoader(hundred, 5, shuffle=True), num_processes=2, process_index=rank)
        loader.synchronized_generator.manual_seed(7)  # As Accelerate does, by broadcast.
        return epoch(loader)

    assert sorted(share(0) + share(1)) == list(range(100))


def test_lightning_splits_it_once(hundred):
    connector = pytest.importorskip("lightning.pytorch.trainer.connectors.data_connector")
    loader = stoker.DataLoader(hundred, 5, shuffle=True)
    shares = [list(connector._get_distributed_sampler(loader, True, 0, num_replicas=2, rank=rank)) for rank in (0, 1)]
    assert sorted(shares[0] + shares[1]) == list(range(100))
    # By this class, it knows to leave a sampler alone.
    assert isinstance(hundred.sampler(2, 0), DistributedSampler)
