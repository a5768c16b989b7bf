"""The program, and small changes to files, for the tests of datasets."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

STOKER = Path(sys.executable).with_name("stoker")


def run_stoker(*arguments, **options):
    return subprocess.run([STOKER, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def succeed(*arguments):
    result = run_stoker(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def flip(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x55]))


def write_tar(path, members, kind=tarfile.PAX_FORMAT, mode="w"):
    with tarfile.open(path, mode, format=kind) as tar:
        for name, contents in members:
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            tar.addfile(member, io.BytesIO(contents))
    return path
