"""Keeps the table in docs/native.md true."""

import re
from pathlib import Path

from stoker._libraries import translate


def test_the_table_lists_exactly_the_native_transforms():
    text = (Path(__file__).parents[2] / "docs/native.md").read_text().partition("## Transforms")[2]
    rows = re.findall(r"^\| (torchvision|timm) \|([^|]*)\|", text, re.MULTILINE)
    listed = {(library, name) for library, names in rows for name in re.findall(r"`(\w+)`", names)}
    known = {("torchvision", name) for name in translate._TORCHVISION_RULES}
    assert listed == known | {("timm", name) for name in translate.timm.RULES}
