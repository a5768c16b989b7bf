"""Batches from Python workers, in reused shared memory."""

import os
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch.utils import data
from torchvision.transforms import functional

import stoker
from support.images import assert_same, picture

needs_use_counts = pytest.mark.skipif(
    not hasattr(torch._C, "_storage_Use_Count"), reason="this PyTorch cannot tell who else holds a storage"
)


class Arrays(data.Dataset):
    def __len__(self):
        return 120

    def __getitem__(self, index):
        return {"image": np.full((3, 64, 64), index, np.float32), "half": torch.full((9000,), index).bfloat16()}, index


@dataclass
class Custom:
    images: torch.Tensor

    def __eq__(self, other):
        return torch.equal(self.images, other.images)


def collate_oddly(samples):
    images = data.default_collate(samples)[0]["image"]
    padded = torch.zeros(1 + samples[0][1], 2000)
    return (
        images,
        images,
        images[1:],
        images[:1].reshape(-1),
        images * 2,
        images.permute(1, 0, 2, 3),
        padded,
        Custom(images + 1),
    )


@pytest.mark.parametrize("collate", [None, collate_oddly])
@pytest.mark.parametrize("persistent", [False, True])
def test_every_batch_may_be_kept(collate, persistent):
    loader = stoker.DataLoader(Arrays(), 4, num_workers=1, collate_fn=collate, persistent_workers=persistent)
    next(iter(loader))
    kept = [list(loader), list(loader)]
    assert_same(kept, [list(data.DataLoader(Arrays(), 4, collate_fn=collate))] * 2)


def test_samples_of_mixed_types_are_promoted_as_stock_promotes_them():
    samples = [torch.full((1 << 20,), 7, dtype=dtype) for dtype in (torch.float32, torch.float64)]
    assert_same(list(stoker.DataLoader(samples, 2, num_workers=0)), list(data.DataLoader(samples, 2)))


@needs_use_counts
def test_memory_is_reused_once_a_batch_is_dropped():
    addresses, descriptors = set(), len(os.listdir("/proc/self/fd"))
    for number, (batch, _) in enumerate(stoker.DataLoader(Arrays(), 4, num_workers=1)):
        assert batch["image"][:, 0, 0, 0].tolist() == list(range(4 * number, 4 * number + 4))
        assert not batch["image"].is_shared()  # Not one of torch's own segments.
        addresses.add(batch["image"].data_ptr())
    del batch
    assert len(addresses) <= 6
    assert len(os.listdir("/proc/self/fd")) <= descriptors + 4


def test_a_forked_child_keeps_the_batch_that_it_inherited():
    batches = iter(stoker.DataLoader(Arrays(), 4, num_workers=1))
    image = next(batches)[0]["image"].numpy()
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        os.read(reading, 1)
        os._exit(int(image.max()))
    del image
    assert sum(1 for _ in batches) == 29
    os.write(writing, b"!")
    assert os.WEXITSTATUS(os.waitpid(child, 0)[1]) == 3


@pytest.mark.parametrize("workers", [0, 1])
@needs_use_counts
def test_samples_are_made_in_the_rows_of_their_batch(workers):
    class Views(data.Dataset):
        def __len__(self):
            return 24

        def __getitem__(self, index):
            views = [functional.to_tensor(picture(side, side).rotate(index)) for side in (160, 176)]
            return views, [view.data_ptr() for view in views]

    batches = list(stoker.DataLoader(Views(), 4, num_workers=workers))
    assert_same([views for views, _ in batches], [views for views, _ in data.DataLoader(Views(), 4)])
    for images, addresses in zip(*batches[-1]):
        assert addresses.diff().tolist() == [images[0].nbytes] * 3
