"""Tries each kind of recorded call on made-up images before its first use."""

from __future__ import annotations

import functools
import io
from collections.abc import Sequence

from PIL import Image, ImageFile

from stoker._engine.pixels import noise
from stoker._fetch import trust
from stoker._fetch.identity import Library
from stoker._fetch.scope import Scope, suspended
from stoker._libraries.pillow import png, trials
from stoker._libraries.pillow.calls import resize
from stoker._libraries.pillow.chain import DECODE
from stoker._libraries.pillow.recording import CALLS, Case

_DECODING: list[Case] = [lambda image: image]


def _outcome(file: bytes, call: Case, kind: type[ImageFile.ImageFile]) -> object:
    opened = kind(io.BytesIO(file))  # Scripts patch `Image.open`.
    result = call(opened)
    state = {name: value for name, value in vars(opened).items() if name not in ("im", "_im", "pyaccess")}
    return result.tobytes(), type(result), result.mode, result.size, result.info, state.keys(), opened.tile


def agrees(calls: Sequence[Case]) -> bool:
    """Whether each gives the same when it is recorded. Its chain is not replayed, so a wrong kernel shows."""
    with suspended():
        file = trials.sample_jpeg(40, 24)
        # Importing a plugin registers it, which a script can see. Saving the sample has just done so.
        from PIL.JpegImagePlugin import JpegImageFile

        theirs = [_outcome(file, call, JpegImageFile) for call in calls]
    with trust.trying(), Scope():
        return [_outcome(file, call, JpegImageFile) for call in calls] == theirs


def _pngs_agree() -> bool:
    from PIL.PngImagePlugin import PngImageFile

    def outcomes() -> list[object]:
        calls: Sequence[Case] = [lambda image: image, lambda image: image.crop((1, 2, 9, 9)).convert("RGBA")]
        return [_outcome(file.getvalue(), call, PngImageFile) for file in files for call in calls]

    with suspended():
        image, files = Image.fromarray(noise(12, 20, 3)), [io.BytesIO() for _ in range(4)]
        image.save(files[0], "PNG")
        image.quantize(200).save(files[1], "PNG", transparency=3)
        image.convert("RGBA").save(files[2], "PNG")
        image.convert("1").save(files[3], "PNG")
        theirs = outcomes()
    with trust.trying(), Scope():
        return outcomes() == theirs


def add_trials(*through: Library) -> None:
    trust.add_trial(png.TRIAL, _pngs_agree, (*through, png.DECODING))
    trust.add_trial(DECODE, functools.partial(agrees, _DECODING), through)
    for call in CALLS.values():
        trust.add_trial(call.kind, functools.partial(agrees, call.cases), through)
    resizing = CALLS[resize]
    trust.add_trial(resizing.kind, lambda: trials.pass_order() is not None and agrees(resizing.cases), through)
