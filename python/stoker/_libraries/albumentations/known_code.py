"""The code that Stoker skips or steps through, and whether the installed albumentations has it."""

from __future__ import annotations

import functools
import hashlib
import sys

from stoker._fetch.identity import Library

_PACKAGE = "albumentations"
_AUGMENTATIONS = f"{_PACKAGE}.augmentations"
_MODULES = {
    f"{_PACKAGE}.core.composition": ["BaseCompose", "Compose", "get_shape"],
    f"{_PACKAGE}.core.transforms_interface": [
        *("BasicTransform", "DualTransform", "ImageOnlyTransform", "ensure_contiguous_output"),
    ],
    f"{_PACKAGE}.core.utils": ["ensure_contiguous_output", "get_shape", "get_image_shape"],
    f"{_AUGMENTATIONS}.crops.transforms": [
        *("BaseCrop", "BaseCropAndPad", "RandomCrop", "CenterCrop", "Crop", "fcrops", "fgeometric"),
        *("_BaseRandomSizedCrop", "RandomSizedCrop", "RandomResizedCrop"),
    ],
    f"{_AUGMENTATIONS}.crops.functional": ["crop"],
    f"{_AUGMENTATIONS}.geometric.resize": [
        *("RandomScale", "MaxSizeTransform", "LongestMaxSize", "SmallestMaxSize", "Resize", "fgeometric"),
    ],
    f"{_AUGMENTATIONS}.geometric.flip": ["HorizontalFlip", "VerticalFlip", "hflip", "vflip"],
    f"{_AUGMENTATIONS}.geometric.pad": ["Pad", "PadIfNeeded", "fgeometric"],
    f"{_AUGMENTATIONS}.geometric.functional": [
        *("resize", "scale", "pad_with_params", "copy_make_border_with_value_extension", "maybe_process_in_chunks"),
    ],
    f"{_AUGMENTATIONS}.pixel.transforms": [
        *("Normalize", "RandomBrightnessContrast", "RandomGamma", "InvertImg", "Solarize", "HueSaturationValue"),
        *("normalize", "fpixel", "albucore"),
    ],
    f"{_AUGMENTATIONS}.pixel.functional": [
        *("shift_hsv", "gamma_transform", "invert", "solarize", "sz_lut", "add_constant"),
    ],
}
_BENEATH = {
    "albucore": ["multiply_add"],
    "albucore.functions": [
        *("hflip", "hflip_cv2", "vflip", "vflip_cv2", "normalize", "normalize_lut", "sz_lut"),
        *("multiply_add", "multiply_add_lut", "add_constant"),
    ],
    "cv2": ["resize", "cvtColor", "LUT", "flip", "copyMakeBorder", "split", "merge", "add"],
}
# Its metaclass rewrites these, and they have run by the time of a fetch.
LIBRARY = Library({**_MODULES, **_BENEATH}, ignored=["__init__", "InitSchema"])
# Of those modules' text in 2.0.8, the last release. Stoker's rules say what that very code does.
_DIGEST = "de343af54e60e288bffbee091df412b0f2f9cbad47552ae5eab435894495d31b"


@functools.cache
def is_known_release() -> bool:
    digest = hashlib.sha256()
    for name in _MODULES:
        get_source = getattr(getattr(sys.modules.get(name), "__loader__", None), "get_source", None)
        digest.update(((get_source and get_source(name)) or "").encode())
    return digest.hexdigest() == _DIGEST


def find(name: str) -> type:
    """A class, from the module that defines it, whatever the package's own names are bound to."""
    home = next(module for module, names in _MODULES.items() if name in names)
    found: type = getattr(sys.modules[home], name)
    return found
