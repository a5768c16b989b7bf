"""Running code inside a fetch, and with nothing between the kernels and the test."""

import contextlib
import io
from unittest import mock

import torch
from PIL import Image

import stoker._engine._core as core
from stoker._fetch import trust
from stoker._fetch.scope import Scope
from stoker._tensors import buffers
from stoker._tensors.draws import global_draws


@contextlib.contextmanager
def fetch():
    """Gives the counts. No chain is replayed, since a replay would put Pillow's pixels in place of wrong ones."""
    with trust.trying(), Scope() as scope:
        yield scope.counts


@contextlib.contextmanager
def fresh_trust():
    """As in a new process, and forgotten afterwards."""
    with mock.patch.multiple(trust, _passed=set(), _off={}, _replays={}, _news=[]):
        yield


def native_size(file):
    source = core.Executor(1).open(file)
    return None if source is None else source.size


def run_recipe(recipe, file):
    """A whole translated transform, on the global generators. None if the engine leaves the sample to the original."""
    source = core.Executor(1).open(file)
    draft, draws = core.Draft(source.size, 3, ()), global_draws()
    drew = draws.extend(draft, recipe.pipeline)
    draws.put_back()
    if not drew:
        return None
    out = torch.empty((recipe.channels, *draft.height_width), dtype=recipe.dtype)
    assert source.write(draft, recipe.pipeline, out.data_ptr(), buffers.byte_count(out.shape, out.dtype))
    return recipe.wrap(out)


def opened(file):
    return Image.open(io.BytesIO(file))
