"""The HTML report, in Chromium."""

import html.parser
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from support.jobs import MINIATURE_TORCH, STOKER, environment, write_script

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
MARKUP = "<img src=x onerror=\"document.title='run'\">"

pytestmark = [pytest.mark.slow, pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")]


class Document(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not {"src", "href"} & dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    source = """
        from torch.utils.data import DataLoader
        for _ in DataLoader(Rows(30, 0.03)):
            time.sleep(0.03)
    """
    # A page keeps only those arguments that are paths.
    (folder / MARKUP).touch()
    (folder / "<" / "style><script>").mkdir(parents=True)
    job = [sys.executable, write_script(folder, source, "<b>train.py"), MARKUP, "</style><script>"]
    command = [STOKER, "run", "--html", folder / "report.html", "--", *job]
    subprocess.run(command, env=environment(**MINIATURE_TORCH), check=True, capture_output=True, cwd=folder)
    return folder / "report.html"


def chromium(page, *options):
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [CHROMIUM, "--headless", "--no-sandbox", f"--user-data-dir={page.parent}/profile", *offline, *options]
    return subprocess.run([*command, page.as_uri()], check=True, capture_output=True, text=True).stdout


def test_markup_in_commands_and_file_names_stays_text(page):
    document = Document(chromium(page, "--dump-dom"))
    assert not {"img", "script", "b"} & set(document.tags)
    assert "<img src=x" in document.text
    assert "<b>train.py:" in document.text
    assert document.tags.index("h1") < document.tags.index("svg")


@pytest.mark.parametrize(("scheme", "is_dark"), [(0, True), (1, False)])
def test_follows_the_colour_scheme(page, scheme, is_dark):
    picture = page.with_name(f"{scheme}.png")
    chromium(
        page, f"--blink-settings=preferredColorScheme={scheme}", f"--screenshot={picture}", "--window-size=1000,900"
    )
    pixels = np.asarray(Image.open(picture).convert("L"))
    assert (np.median(pixels) < 60) == is_dark
    assert pixels.std() > 10
