"""PNG files inside a fetch, against Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

import stoker._engine._core as core
from stoker._fetch import trust
from stoker._fetch.scope import Scope
from stoker._libraries.pillow import png
from support.fetching import fetch, fresh_trust, opened
from support.images import encoded, picture


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def made_up(depth, colour_type, pixel_bits, interlaced=False):
    """Noise under every filter, in kinds that Pillow does not write."""
    rows = np.random.default_rng(0).integers(0, 256, (45, 1 + (67 * pixel_bits + 7) // 8), np.uint8)
    rows[:, 0] %= 5
    header = struct.pack(">II5B", 67, 45, depth, colour_type, 0, 0, interlaced)
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(rows % 5 if interlaced else rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)


IMAGE = picture(67, 45)
NATIVE = {
    "RGB": encoded(IMAGE, "PNG"),
    "L": encoded(IMAGE.convert("L"), "PNG"),
    "mask": encoded(IMAGE.quantize(200), "PNG"),
    "see-through mask": encoded(IMAGE.quantize(200), "PNG", transparency=b"\0\x80"),
    "many chunks": encoded(picture(300, 200), "PNG", compress_level=0),
    "a profile that libpng warns of": encoded(IMAGE, "PNG", icc_profile=b"too short"),
    "see-through colour": encoded(IMAGE, "PNG", transparency=(1, 2, 3)),
    "alpha": encoded(Image.merge("RGBA", (*IMAGE.split(), IMAGE.convert("L"))), "PNG"),
    "alpha in many chunks": encoded(picture(300, 200).convert("RGBA"), "PNG", compress_level=0),
    "grey with alpha": encoded(Image.merge("LA", IMAGE.split()[:2]), "PNG"),
    "16 bits": encoded(Image.fromarray(np.asarray(IMAGE)[..., :2].copy().view(np.uint16)[..., 0]), "PNG"),
    "4 bits": encoded(IMAGE.quantize(16), "PNG", bits=4),
    "2 bits": made_up(2, 0, 2),
    "16 bits with alpha": made_up(16, 4, 32),
    "1 bit": encoded(IMAGE.convert("1"), "PNG"),
}
LEFT = {
    "interlaced": made_up(8, 2, 24, interlaced=True),
    "16 bits for each colour": made_up(16, 2, 48),
    "animated": encoded(IMAGE, "PNG", save_all=True, append_images=[IMAGE.rotate(9)]),
}


def with_trailer(file, kind, body):
    return file[:-12] + chunk(kind, body) + file[-12:]


def outcome(file):
    stream = io.BytesIO(file)
    try:
        image = Image.open(stream)
        part = image.crop((3, 4, 40, 30))
    except Exception as error:
        return type(error), str(error).partition("<")[0]
    state = (
        image.tobytes(),
        image.info,
        image.text,
        image.private_chunks,
        image.tile,
        image.fp,
        sorted(vars(image)),
        stream.tell(),
    )
    return np.asarray(part).tobytes(), part.getpalette(None), part.info, image.convert("RGBA").tobytes(), state


def fallbacks_of(file):
    expected = outcome(file)
    with fetch() as counts:
        assert outcome(file) == expected
    return [each.reason for each in counts.fallbacks if each.call == "Image.load"]


@pytest.mark.parametrize("name", NATIVE)
@pytest.mark.parametrize("trailer", [None, (b"tEXt", b"key\0text"), (b"zTXt", b"key\0\0" + zlib.compress(b"text"))])
def test_the_engine_decodes_and_pillow_reads_the_other_chunks(name, trailer):
    assert not fallbacks_of(with_trailer(NATIVE[name], *trailer) if trailer else NATIVE[name])


@pytest.mark.parametrize("name", LEFT)
def test_other_kinds_are_left_to_pillow(name):
    assert "is decoded by Pillow" in fallbacks_of(LEFT[name])[0]


def test_a_profile_that_pillow_refuses_is_not_decoded():
    for body in (b"name\0\0" + zlib.compress(bytes(2 << 20)), b"name\0\1" + zlib.compress(b"profile"), b"name\0"):
        file = NATIVE["RGB"][:33] + chunk(b"iCCP", body) + NATIVE["RGB"][33:]
        with pytest.raises((ValueError, OSError, IndexError)):
            opened(file)
        with Scope() as scope:
            assert scope.executor.open(file) is None


@given(st.sampled_from(["RGB", "L", "mask", "alpha", "16 bits"]), st.randoms(use_true_random=False))
def test_damage_under_right_checksums_gives_pillows_pixels_or_error(name, chance):
    file = NATIVE[name]
    start = file.index(b"IDAT") + 4
    stream = bytearray(file[start:-16])
    rows = bytearray(zlib.decompress(stream))
    stream[chance.randrange(len(stream))] ^= 1 << chance.randrange(8)
    rows[len(rows) // IMAGE.height * chance.randrange(IMAGE.height)] = chance.randrange(8)
    for body in (bytes(stream), zlib.compress(rows), zlib.compress(rows[: chance.randrange(len(rows))])):
        fallbacks_of(file[: start - 8] + chunk(b"IDAT", body) + file[-12:])


def test_the_first_files_pass_their_trial_and_their_replays():
    expected = [outcome(file) for file in NATIVE.values()]
    with fresh_trust(), Scope() as scope:
        assert [outcome(file) for file in NATIVE.values()] == expected
    assert not [each for each in scope.counts.fallbacks if each.call == "Image.load"]


def test_a_wrong_row_is_caught_by_the_replay(monkeypatch):
    with fresh_trust(), Scope() as scope:
        assert trust.objection(png.TRIAL) is None
        monkeypatch.setattr(core, "png_rows", lambda *given: bytes(4 * IMAGE.width * IMAGE.height))
        outcomes = [outcome(NATIVE["alpha"]) for _ in range(2)]
    assert outcomes == [outcome(NATIVE["alpha"])] * 2
    assert any("other values on a real image" in each.reason for each in scope.counts.fallbacks)


def test_a_mask_keeps_its_palette_where_pillow_replaces_a_core_of_another_size():
    class AsInPillow10(PngImagePlugin.PngImageFile):
        def load_prepare(self):
            self.im = Image.core.new(self.mode, self.size)
            super().load_prepare()

    file = NATIVE["mask"]
    image = AsInPillow10(io.BytesIO(file))
    with trust.trying(), Scope() as scope:
        png.load(image, file, scope.open(png.for_engine(image, file)))
    assert image.convert("RGB").tobytes() == opened(file).convert("RGB").tobytes()


def test_each_image_of_a_pack_is_its_own():
    files = [encoded(picture(20, 10, seed), "PNG") for seed in range(2)]
    pack = io.BytesIO(b"".join(files))
    pack.seek(len(files[0]))
    with fetch():
        pixels = PngImagePlugin.PngImageFile(pack).tobytes()
    assert pixels == picture(20, 10, 1).tobytes()


@pytest.mark.filterwarnings("ignore:Palette images")
def test_the_odd_files_give_pillows_pixels_or_error_with_and_without_a_cache(test_data, tmp_path):
    def seen(path):
        try:
            image = Image.open(path)
            return image.convert("RGB").tobytes(), image.tobytes(), image.mode, image.info
        except Exception as error:
            return type(error), str(error)

    cache = core.PixelCache(str(tmp_path), 64 << 20)
    for path in sorted((test_data / "odd").iterdir()):
        expected = seen(path)
        for each in (None, cache, cache):
            with trust.trying(), Scope(cache=each):
                assert seen(path) == expected, path.name


@pytest.mark.parametrize("name", ["RGB", "alpha"])
def test_a_patched_reader_runs(monkeypatch, name):
    reads = []
    original = PngImagePlugin.PngImageFile.load_read
    monkeypatch.setattr(PngImagePlugin.PngImageFile, "load_read", lambda *given: reads.append(1) or original(*given))
    with fetch():
        opened(NATIVE[name]).load()
    assert reads
