"""Which arithmetic the installed OpenCV has, found by trying each that Stoker knows."""

from __future__ import annotations

from typing import Union

import cv2
import numpy as np
import numpy.typing as npt

import stoker._engine._core as core
from stoker._engine.pixels import Pixels, noise
from stoker._libraries.opencv.build import Trial, is_same, own

Matrix = npt.NDArray[Union[np.float32, np.float64]]


def _resizes_alike() -> bool:
    def agrees(image: Pixels, width: int, height: int, interpolation: int) -> bool:
        out = np.empty((height, width, *image.shape[2:]), np.uint8)
        zoom = width / image.shape[1], height / image.shape[0]
        core.opencv_resize(image, zoom, interpolation == cv2.INTER_NEAREST, out)
        return is_same(out, own("resize")(image, (width, height), interpolation=interpolation))

    return all(
        agrees(image, *size, interpolation)
        for image in (noise(66, 138, 3), noise(66, 138))
        for size in ((97, 41), (301, 107), (69, 33), (46, 22), (276, 132), (138, 50))
        for interpolation in (cv2.INTER_LINEAR, cv2.INTER_NEAREST)
    )


RESIZE = Trial("cv2.resize", _resizes_alike)


def _looks_up_alike() -> bool:
    image, tables, out = noise(20, 131, 3), noise(256, 1, 3), np.empty((20, 131, 3), np.uint8)
    core.opencv_look_up(image, tables[:, 0], out)
    return is_same(out, own("LUT")(image, tables))


LOOK_UP = Trial("cv2.LUT", _looks_up_alike)


def _from_hsv(image: Pixels, arithmetic: core.HsvArithmetic) -> Pixels:
    out = np.empty_like(image)
    core.opencv_from_hsv(image, False, arithmetic, out)
    return out


def _telling_colours() -> Pixels:
    """The few in a million on which a fused multiplication shows, when truncated or when rounded."""
    colours = noise(512, 1024, 3)
    found = []
    for vector in (0, 1024):
        fused, plain = (_from_hsv(colours, core.HsvArithmetic(vector, each)) for each in (True, False))
        found.append(colours.reshape(-1, 3)[np.flatnonzero(fused != plain) // 3])
    return np.concatenate(found)


def _hsv_arithmetic() -> core.HsvArithmetic | None:
    # Each size of vector leaves another tail of this width.
    image = noise(200, 255, 3)
    out = np.empty_like(image)
    core.opencv_to_hsv(image, False, out)
    if not is_same(out, own("cvtColor")(image, cv2.COLOR_RGB2HSV)):
        return None
    telling = _telling_colours()
    image[: len(telling)] = telling[:200, None]
    theirs = own("cvtColor")(image, cv2.COLOR_HSV2RGB)
    known = (core.HsvArithmetic(vector, is_fused) for is_fused in (True, False) for vector in (64, 32, 16, 0))
    return next((each for each in known if is_same(_from_hsv(image, each), theirs)), None)


HSV = Trial("cv2.cvtColor", _hsv_arithmetic)


def inverse(matrix: Matrix) -> list[float]:
    """As OpenCV rounds it."""
    (a, b, x), (c, d, y) = matrix.tolist()
    reciprocal = 1 / determinant if (determinant := a * d - b * c) else 0
    a, b, c, d = d * reciprocal, b * -reciprocal, c * -reciprocal, a * reciprocal
    return [a, b, -a * x - b * y, c, d, -c * x - d * y]


def is_along_axes(terms: list[float], border: int) -> bool:
    """Whether the quicker kernel serves: the warp neither turns, shears nor mirrors."""
    is_upright = terms[1] == terms[3] == 0 and 1 / 64 < terms[0] < 64 and 1 / 64 < terms[4] < 64
    return is_upright and border == cv2.BORDER_CONSTANT


def warp(
    image: Pixels, terms: list[float], coordinates: core.Coordinates, border: int, fill: list[int], out: Pixels
) -> bool:
    if is_along_axes(terms, border):
        return core.opencv_warp_axes(image, [terms[0], terms[2], terms[4], terms[5]], coordinates, fill, out)
    return core.opencv_warp(image, terms, coordinates, border, fill, out)


# Steps of fifths from a tenth put many results next to a half, where the order of the operations shows.
_UPRIGHT = [(0.8, -8.7, 0.6, 4.1), (1.2, -5.5, 0.4, -10.1), (0.2, 9.9, 1.4, 0.3), (0.7312, 3.37, 1.377, -4.1)]
_TURNED = [[[0.9137, 1.713, -31.3], [-6.271, 5.193, 703.7]], [[-1.377, 0.3119, 151.9], [4.713, 7.319, -190.1]]]


def _warp_coordinates(depth: tuple[int, ...], border: int, along_axes: bool) -> core.Coordinates | None:
    """A build may give some borders and some counts of channels to other code."""
    image, fill = noise(100, 160, *depth), [114, 3, 250]
    if along_axes:
        matrices, size = [np.array([[1 / a, 0, -b / a], [0, 1 / c, -d / c]]) for a, b, c, d in _UPRIGHT], (191, 100)
    else:
        matrices, size = [np.array(each) for each in _TURNED], (63, 1000)
    warped = [own("warpAffine")(image, matrix, size, borderMode=border, borderValue=fill) for matrix in matrices]

    def agrees(coordinates: core.Coordinates, matrix: Matrix, theirs: Pixels) -> bool:
        out = np.empty_like(theirs)
        return warp(image, inverse(matrix), coordinates, border, fill, out) and is_same(out, theirs)

    return next((each for each in core.Coordinates if all(map(agrees, [each] * 4, matrices, warped))), None)


WARP = Trial("cv2.warpAffine", _warp_coordinates)
