"""Workers that are not forked from the script."""

import torch
from harness import LARGE, HandWritten, habit, large, loader, print_generators_at_exit, recipe

from support.images import seed_everything


def _init(worker):
    seed_everything(torch.initial_seed() % (1 << 32))
    print_generators_at_exit()


@habit
def spawn():
    batches = loader(large(), 1, multiprocessing_context="spawn", worker_init_fn=_init, persistent_workers=True)
    yield list(batches), list(batches)


@habit(leaves_early=True)
def forkserver():
    torch.multiprocessing.set_start_method("forkserver", force=True)
    yield from loader(HandWritten(recipe(LARGE), "large"), 1, worker_init_fn=_init, shuffle=True)
