"""A run of a library's own transforms, as one plan, draw for draw.

The commonest steps that leave a PIL image make a run too, whose result is pending. Others run themselves, and their
calls are recorded.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import math
import threading
import types
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Callable, Union

import numpy as np
import numpy.typing as npt
import torch
from PIL import Image

import stoker._engine._core as core
from stoker._fetch import trust
from stoker._fetch.identity import Library
from stoker._fetch.scope import Scope, suspended
from stoker._libraries import known_code
from stoker._libraries.pillow import files
from stoker._libraries.pillow.chain import CHANNELS, MODES, Node
from stoker._libraries.pillow.hooks import pending_core
from stoker._libraries.pillow.pending import PendingCore
from stoker._libraries.recipe import Form, Recipe, UntranslatableError, example_tensor, strides_of
from stoker._libraries.translate import may_be_known, new_builder
from stoker._tensors import buffers, generators
from stoker._tensors.collating import empty_sample
from stoker._tensors.draws import GlobalDraws, global_draws

if TYPE_CHECKING:
    from torchvision.transforms.v2 import Transform

_MOST_REMEMBERED = 128
_SIGHTINGS_BEFORE_TRANSLATING = 3
_MOST_WATCHED_VALUES = 256
_MOST_PIXELS_TO_COPY = 1 << 16
_CROPS = ("RandomCrop", "CenterCrop", "RandomResizedCrop", "RandomResizedCropAndInterpolation")
_CONSTANT = (
    type(None),
    bool,
    int,
    float,
    str,
    bytes,
    range,
    type,
    enum.Enum,
    torch.dtype,
    np.generic,
    types.FunctionType,
)
# For these it is known when the original keeps an image's `info`, and when it gives back the very same object.
_WORTH_A_PIL_RUN = {"RandomResizedCrop", "ColorJitter"}
_IN_A_PIL_RUN = {
    *_WORTH_A_PIL_RUN,
    "Compose",
    "RandomApply",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomVerticalFlip",
}
_NEVER_DRAW = {
    *("Compose", "Resize", "CenterCrop", "Pad", "Grayscale", "ImageClassification", "Normalize", "ToPILImage"),
    *("ToTensor", "PILToTensor", "MaybeToTensor", "MaybePILToTensor", "ToImage", "ToPureTensor"),
    *("ToDtype", "ConvertImageDtype"),
}
_TENSOR_FORMS = {"torch": Form.TENSOR, "torchvision.tv_tensors._image": Form.TV_IMAGE}

Result = Union[Image.Image, torch.Tensor]
# A value's form, its channels, and whether it is a tensor with interleaved channels.
Kind = tuple[Form, int, bool]


class Run:
    """The longest run from the start of `steps`, or with `whole` all of them, whatever layout they leave."""

    def __init__(
        self, steps: Sequence[Transform], kind: Kind, whole: bool, size: tuple[int, int] | None, scope: Scope
    ) -> None:
        self.steps: Sequence[Transform] = ()
        self.recipe: Recipe | None = None
        self.obstacle = ""
        self.warns = False
        self.is_refused = False  # For now: some library is not as it came.
        self._watch = core.Watch()
        self._watch.attribute(Image, "MAX_IMAGE_PIXELS")
        self._arrays: list[tuple[torch.Tensor | npt.NDArray[np.generic], object]] = []
        self._classes: set[type] = set()
        self.libraries: list[Library] = []
        with suspended():
            self._translate(steps, kind, whole, size, scope)
        self.name = "" if self.recipe is None else " + ".join(self.recipe.names)

    def _translate(
        self, steps: Sequence[Transform], kind: Kind, whole: bool, size: tuple[int, int] | None, scope: Scope
    ) -> None:
        form, channels, interleaved = kind
        builder, best = new_builder(form, channels, size), None
        if form in (Form.TENSOR, Form.TV_IMAGE):
            builder.example = example_tensor(channels, interleaved)
        try:
            for count, step in enumerate(steps, 1):
                self._note(step)
                self.libraries = known_code.libraries_of(each.__module__ for each in self._classes)
                # Translating runs some of the steps, and keeps what they give.
                if objection := known_code.objection(self.libraries, scope):
                    self.is_refused, self.obstacle = True, objection
                    return
                builder = builder.copy()
                builder.add(step)
                # From a tensor or an array, the original may give a view of its input, or write into it.
                is_new = form is Form.PIL or (builder.table is not None and builder.table.dtype is not torch.uint8)
                if not is_new and builder.erasers:
                    break
                if builder.form is not Form.PIL:
                    ends_well = count == len(steps) if whole else builder.example is not None and not builder.warns
                else:
                    names = {kind.__name__ for kind in self._classes}
                    ends_well = names <= _IN_A_PIL_RUN and bool(names & _WORTH_A_PIL_RUN) and channels == 3
                    ends_well = ends_well and not whole and not builder.warns
                if is_new and ends_well:
                    best, self.steps, self.warns = builder, steps[:count], builder.warns
        except UntranslatableError as error:
            self.obstacle = str(error)
        recipe = None if best is None else best.finish()
        if recipe is not None and (whole or recipe.interleaved is not None or recipe.form is Form.PIL):
            self.recipe = recipe
            self.sample_pipeline = (
                recipe.writing(recipe.table, True).pipeline if recipe.interleaved else recipe.pipeline
            )
        self.obstacle = self.obstacle or "the transform does not end in a tensor"

    def _note(self, thing: object) -> None:
        """Watches all that a translation may have read."""
        if isinstance(thing, _CONSTANT):
            return
        if isinstance(thing, (torch.Tensor, np.ndarray)):
            if math.prod(thing.shape) > _MOST_WATCHED_VALUES:
                raise UntranslatableError("a transform holds a large array")
            self._arrays.append((thing, thing.tolist()))
        elif isinstance(thing, (list, dict, tuple)):
            if not isinstance(thing, tuple):
                self._watch.contents(thing)
            for item in thing.values() if isinstance(thing, dict) else thing:
                self._note(item)
        elif may_be_known(type(thing)):
            self._classes.add(type(thing))
            self._watch.attribute(thing, "__class__")
            self._watch.attribute(thing, "__dict__")
            self._note(vars(thing))
        elif not isinstance(thing, (set, torch.device)):
            name = getattr(thing, "__name__", type(thing).__name__)
            raise UntranslatableError(f"{name} is not a transform that the engine knows exactly")

    def is_current(self) -> bool:
        return self._watch.is_unchanged() and all(array.tolist() == values for array, values in self._arrays)

    def objection(self, scope: Scope) -> str | None:
        return known_code.objection(self.libraries, scope) or trust.objection(self.name)

    def empty_sample(self, draft: core.Draft) -> torch.Tensor:
        assert self.recipe is not None
        shape = (self.recipe.channels, *draft.height_width)
        return empty_sample(shape, strides_of(shape, bool(self.recipe.interleaved)), self.recipe.dtype)

    def count(self, scope: Scope, times: int = 1) -> None:
        assert self.recipe is not None
        for name in self.recipe.names:
            scope.counts.ran(name, times)

    def compare(self, ours: Callable[[], object], given: Result) -> Result:
        """Makes one sample both ways from the same draws, and returns the library's."""
        assert self.recipe is not None
        # Unless the steps draw, the generators may be another thread's to use.
        may_draw = not _NEVER_DRAW.issuperset(self.recipe.names)
        with generators.preserved() if may_draw else contextlib.nullcontext():
            made, our_draws = ours(), generators.fingerprint()
        with suspended():
            theirs = functools.reduce(lambda value, step: step(value), self.steps, given)
        if made is None:
            return theirs
        same = False
        if isinstance(made, Image.Image) or (isinstance(made, torch.Tensor) and type(made) is type(theirs)):
            same = self._described(made) == self._described(theirs)
        if same and (not may_draw or our_draws == generators.fingerprint()):
            trust.replay_agreed(self.name)
        else:
            trust.turn_off(self.name)
        return theirs

    def _described(self, result: Result) -> tuple[object, ...]:
        if isinstance(result, Image.Image):
            return result.mode, result.size, result.info.keys(), result.tobytes()
        strides = None if self.recipe is None or self.recipe.interleaved is None else result.stride()
        return result.shape, result.dtype, strides, buffers.packed(result.as_subclass(torch.Tensor))


# With the steps themselves, so that their ids stay theirs.
_runs: dict[tuple[Hashable, ...], tuple[Sequence[Transform], Run | None, int]] = {}
_local = threading.local()


def forget() -> None:
    """A transform may hold a model or a dataset, which the script means to free."""
    global _runs
    _runs = {}


def draws() -> GlobalDraws:
    if not hasattr(_local, "draws"):
        _local.draws = global_draws()
    found: GlobalDraws = _local.draws
    return found


def find(
    steps: Sequence[Transform],
    kind: Kind,
    scope: Scope,
    whole: bool = False,
    size: tuple[int, int] | None = None,
    at_once: bool = True,
) -> Run | None:
    """Unless `at_once`, None the first few times: steps that are made anew for each sample are not worth it."""
    key = (kind, whole, size, *map(id, steps))
    _, run, sightings = _runs.pop(key, (steps, None, 0))
    if run is not None and not run.is_current():
        run, sightings = None, 0  # A dataset may change it for every sample, too.
    if run is not None and run.is_refused and known_code.objection(run.libraries, scope) != run.obstacle:
        run = None
    if run is None and (at_once or sightings >= _SIGHTINGS_BEFORE_TRANSLATING):
        run = Run(steps, kind, whole, size, scope)
    _runs[key] = steps, run, sightings + 1
    if len(_runs) > _MOST_REMEMBERED:
        _runs.pop(next(iter(_runs), key), None)
    return run


def _kind_of(value: object) -> Kind | None:
    if isinstance(value, Image.Image):
        return (Form.PIL, CHANNELS[value.mode], False) if value.mode in CHANNELS else None
    if type(value) is np.ndarray:
        # torch refuses negative strides, and warns of an array that is not writable.
        is_plain = (
            value.dtype == np.uint8 and value.shape[2:] == (3,) and value.flags.writeable and min(value.strides) > 0
        )
        return (Form.ARRAY, 3, False) if is_plain and min(value.shape) > 1 else None
    if isinstance(value, torch.Tensor) and (form := _TENSOR_FORMS.get(type(value).__module__)) is not None:
        with torch._C.DisableTorchFunctionSubclass():
            if value.dtype is torch.uint8 and value.is_cpu and value.layout is torch.strided and not value.is_nested:
                shape = tuple(value.shape)
                if len(shape) == 3 and shape[0] in (1, 3) and min(shape[1:]) > 1:
                    layouts = {strides_of(shape, each): (form, shape[0], each) for each in (True, False)}
                    return layouts.get(value.stride())
    return None


def _node_of_image(image: Image.Image, scope: Scope, starts_with_crop: bool) -> Node | None:
    pixels = pending_core(image, scope)
    if pixels is None or pixels.size[0] * pixels.size[1] > (files.max_pixels() or 1 << 62):
        return None
    # A real image has to be copied, which for a patch of a large one costs more than all else.
    if pixels.node is None and starts_with_crop and pixels.size[0] * pixels.size[1] > _MOST_PIXELS_TO_COPY:
        return None
    return pixels.node or Node.of_core(pixels.real)  # type: ignore[arg-type]


def apply(
    steps: Sequence[Transform], value: object, scope: Scope, at_once: bool = False, only_whole: bool = False
) -> tuple[object, int]:
    """Runs as many of the first steps as can be translated. Returns their result and their count, which may be 0."""
    kind = _kind_of(value)
    run = None if kind is None else find(steps, kind, scope, at_once=at_once)
    if run is not None and run.is_refused:
        scope.counts.fell_back(type(steps[0]).__name__, run.obstacle)
    if kind is None or run is None or run.recipe is None or (only_whole and len(run.steps) < len(steps)):
        return value, 0
    if objection := run.objection(scope):
        scope.counts.fell_back(run.recipe.names[0], objection)
        return value, 0
    image: Any = value  # Of the class that `kind` names.
    if kind[0] is Form.PIL:
        node = _node_of_image(image, scope, run.recipe.names[0] in _CROPS)
    else:
        # Through DLPack, since `numpy()` would leave the tensor unable to grow.
        pixels = image if kind[0] is Form.ARRAY else image.as_subclass(torch.Tensor).permute(1, 2, 0)
        node = Node.of_input(core.Input(pixels), MODES[kind[1]])
    if node is None or (run.recipe.form is Form.PIL and "transparency" in image.info):
        return value, 0
    make = functools.partial(_record if run.recipe.form is Form.PIL else _make, run, node, image, scope)
    if trust.needs_replay(run.name):
        given = image._new(node.replay()) if kind[0] is Form.PIL else image
        theirs = run.compare(make, given)
        return (value if theirs is given else theirs), len(run.steps)
    made = make()
    return (value, 0) if made is None else (made, len(run.steps))


def _draw(run: Run, draft: core.Draft) -> bool:
    from_job = draws()
    try:
        return from_job.extend(draft, run.sample_pipeline, least_side=2)
    finally:
        from_job.put_back()


def _record(run: Run, node: Node, image: Image.Image, scope: Scope) -> Image.Image | None:
    draft = core.Draft(node.size, node.channels, ())
    if not _draw(run, draft):
        return None
    run.count(scope)
    ops = draft.ops
    if not ops:
        return image
    pixels = PendingCore.of(Node("", draft.height_width[::-1], "RGB", node, ops, None, is_costly=True))
    made = image._new(pixels)
    if not draft.keeps_info:
        made.info = {}
    return made


def _make(run: Run, node: Node, value: object, scope: Scope) -> torch.Tensor | None:
    assert run.recipe is not None
    source, draft, root = node.draft(scope)
    if not _draw(run, draft):
        return None
    out = run.empty_sample(draft)
    where = draft, run.sample_pipeline, out.data_ptr(), out.nbytes
    # A whole recipe's result is not read until its batch is made.
    if not source.write(*where, read_soon=len(run.recipe.names) == 1):
        root.decoded_by_pillow().write(*where)
    run.count(scope)
    return run.recipe.wrap(out)


def apply_all(steps: Sequence[Transform], value: object, scope: Scope, at_once: bool = False) -> object:
    """Exactly each step in turn. A step may change the list."""
    at = 0
    while at < len(steps):
        end = at
        while end < len(steps) and may_be_known(type(steps[end])):
            end += 1
        value, count = apply(steps[at:end], value, scope, at_once) if end > at else (value, 0)
        if count == 0:
            value = steps[at](value)
        at += count or 1
    return value
