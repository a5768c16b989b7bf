"""Whether a file loads. `stoker check` runs this file's text in any Python 3, so it needs nothing but Pillow."""

import errno
import io
import sys

from PIL import Image, UnidentifiedImageError


def why_clipped(image: Image.Image) -> str:
    """What `convert("RGB")` would do to values that are not those of 8 bits, or "" if nothing."""
    if not image.mode.startswith(("I", "F")):
        return ""
    low, high = (image if image.mode == "F" else image.convert("I")).getextrema()
    if not isinstance(low, (int, float)) or not isinstance(high, (int, float)):
        return ""
    kind = {"F": "floating-point", "I": "16-bit or 32-bit"}.get(image.mode, "16-bit")
    values = f"its {kind} values run from {low:g} to {high:g}"
    if not (low >= 0 and high <= 255):
        return f'{values}, which convert("RGB") would clip to between 0 and 255'
    return f'{values}, which convert("RGB") would cut to black' if image.mode == "F" and 0 < high <= 1 else ""


def is_out_of_memory(error: BaseException) -> bool:
    # Pillow's decoders say it in an OSError that has no number.
    in_words = isinstance(error, OSError) and (error.errno == errno.ENOMEM or str(error).startswith("out of memory"))
    return in_words or isinstance(error, MemoryError)


def _verdict(path: bytes, offset: int = 0, size: int = -1) -> str:
    try:
        with open(path, "rb") as file:
            file.seek(offset)
            image = Image.open(file if size < 0 else io.BytesIO(file.read(size)))
            clipped = why_clipped(image)
            image.convert("RGB")
    except UnidentifiedImageError:
        return "bad Pillow cannot identify it as an image"
    except Exception as error:
        if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE):
            return "descriptors"
        return "memory" if is_out_of_memory(error) else f"bad Pillow raises {type(error).__name__}: {error}"
    return f"bad {clipped}; pass the dataset a loader= that scales them" if clipped else "good"


def _answer_questions() -> None:
    """Each is a line on a socket: a path in hexadecimal, and for a part of a shard its offset and size."""
    with open(0, "wb", 0, closefd=False) as answers:
        answers.write(b"ready\n")
        for question in sys.stdin:
            path, *part = question.split()
            verdict = _verdict(bytes.fromhex(path), *map(int, part))
            answers.write(" ".join(verdict.split())[:500].encode(errors="replace") + b"\n")


if __name__ == "__main__":
    _answer_questions()
