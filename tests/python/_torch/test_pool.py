"""Tensors whose memory has been used before."""

import torch

from stoker._tensors import pool


def test_memory_that_another_process_may_be_reading_is_not_used_again():
    def take():
        return pool.empty((1 << 20,), (1,), torch.uint8)

    pool.clear()
    take().share_memory_()
    assert not take().is_shared()
