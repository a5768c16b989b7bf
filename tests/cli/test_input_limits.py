"""Past the limits in docs/reference/limits.md, a dataset's files are refused at once, in little memory."""

import json
import struct
import subprocess
import tarfile
import zlib

import pytest

from support.images import encoded, picture
from support.jobs import STOKER

CAPPED = ["sh", "-c", 'ulimit -v 400000; ulimit -t 3; exec "$@"', "-", STOKER]


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path


def test_huge_images_and_files_are_not_decoded(tmp_path):
    (tmp_path / "a").mkdir()
    jpeg, png = (bytearray(encoded(picture(16, 16), kind)) for kind in ("JPEG", "PNG"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 65000, 65000)
    struct.pack_into(">II", png, 16, 900_000, 900_000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    (tmp_path / "a/wide.jpg").write_bytes(jpeg)
    (tmp_path / "a/wide.png").write_bytes(png)
    sparse(tmp_path / "a/long.jpg", 3 << 30, encoded(picture(16, 16)))
    report = json.loads(subprocess.run([*CAPPED, "check", "--json", tmp_path], capture_output=True).stdout)
    assert (len(report["bad"]), report["unchecked"]) == (2, []), "Pillow reads only the start of the long one"
    tables = subprocess.run([*CAPPED, "index", "--seek", tmp_path], capture_output=True, text=True, check=True)
    assert "seek tables: none" in tables.stdout


def long_line(folder):
    return sparse(folder / "list.txt", 3 << 30, b"a.jpg 1\n" + b"x" * (2 << 20))


def long_path(folder):
    (folder / "list.txt").write_text(f"a.jpg 1\n{'x' * 5000}.jpg 2\n")
    return folder / "list.txt"


def long_tar_header(folder):
    header = tarfile.TarInfo("pax")
    header.type, header.size = tarfile.XHDTYPE, 2 << 30
    return sparse(folder / "shard.tar", 3 << 30, header.tobuf(tarfile.USTAR_FORMAT))


@pytest.mark.parametrize("make", [long_line, long_path, long_tar_header])
def test_lists_and_shards_are_refused_by_name(make, tmp_path):
    path = make(tmp_path)
    result = subprocess.run([*CAPPED, "index", path], capture_output=True, text=True)
    assert result.returncode == 1
    assert path.name in result.stderr
    assert "alloc" not in result.stderr
