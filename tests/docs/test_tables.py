"""Keeps the reference's lists equal to the product's."""

import re

from stoker._libraries import translate
from support.pages import ROOT


def page(name):
    return (ROOT / "docs/reference" / name).read_text()


def test_the_table_lists_exactly_the_native_transforms():
    rows = re.findall(r"^\| (torchvision|timm) \|([^|]*)\|", page("native.md").partition("## Transforms")[2], re.M)
    listed = {(library, name) for library, names in rows for name in re.findall(r"`(\w+)`", names)}
    known = {("torchvision", name) for name in translate._TORCHVISION_RULES}
    assert listed == known | {("timm", name) for name in translate.timm.RULES}


def test_every_cause_has_one_row():
    files = (ROOT / "src/stoker/doctor/diagnose/causes").glob("*.cpp")
    listed = re.findall(r"^\| `([a-z-]+)`", page("causes.md"), re.MULTILINE)
    assert sorted(listed) == sorted(file.stem.replace("_", "-") for file in files)


def test_every_refusal_has_a_row():
    source = "".join(file.read_text() for file in (ROOT / "python/stoker").rglob("*.py"))
    last_cells = re.findall(r"\| ([^|\n]*) \|$", page("fix.md"), re.MULTILINE)
    assert set(re.findall(r"`([a-z-]+)`", "".join(last_cells))) == set(re.findall(r'Refusal\(\s*"([a-z-]+)"', source))
