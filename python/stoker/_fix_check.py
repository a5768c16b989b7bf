"""Before `--fix` takes a loader over: do the engine and the script's own transforms give the same tensors?"""

from __future__ import annotations

import functools
from typing import Any

import torch

import stoker._engine._core as core
from stoker._compile import run_recipe
from stoker._datasets.parts import Part
from stoker._deferred import open_image
from stoker._libraries.pillow import trials
from stoker._probe.signals import raise_if_from_handler
from stoker._torch import generators
from stoker._torch.plan import Plan

_SAMPLES_CHECKED = 4


def run_matches(recipe: Any, steps: list[Any]) -> bool:
    """Tried on an image of our own, since calling a hand-written dataset once more could change what it does."""
    file = trials.sample_jpeg(517, 389)
    for seed in range(_SAMPLES_CHECKED):
        try:
            with generators.reseeded(seed):
                ours = run_recipe(recipe, open_image(file))
        except core.Declined:
            continue
        with generators.reseeded(seed):
            theirs = functools.reduce(lambda image, step: step(image), steps, open_image(file))
        if not _same(ours, theirs):
            return False
    return True


def _same(ours: Any, theirs: Any) -> bool:
    if not isinstance(ours, torch.Tensor):
        return (ours.mode, ours.size, ours.tobytes()) == (theirs.mode, theirs.size, theirs.tobytes())
    return bool(isinstance(theirs, torch.Tensor) and ours.dtype == theirs.dtype and torch.equal(ours, theirs))


def native_mismatch(plan: Plan) -> str | None:
    """Runs a few samples of each dataset through the user's own pipeline and the engine, at equal parameters."""
    for leaf in getattr(plan.source, "leaves", ()):
        count = len(leaf.dataset)
        rows = sorted({count * part // _SAMPLES_CHECKED for part in range(_SAMPLES_CHECKED) if count})
        for seed, row in enumerate(rows):
            try:
                with generators.reseeded(seed):
                    theirs = leaf.dataset[row][0]
                (item,), _ = leaf.look_up([row])
                file = item.read() if isinstance(item, Part) else item
                image = open_image(file) if leaf.images is None else leaf.images[item]
            except Exception as error:
                raise_if_from_handler(error)
                continue  # A bad file raises in its own turn, as it would have.
            with generators.reseeded(seed):
                ours = run_recipe(leaf.recipe, image)
            if not _same(ours, theirs):
                return f"sample {row} came out differently from the script's own pipeline"
    return None
