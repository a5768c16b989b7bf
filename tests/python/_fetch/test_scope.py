"""When a library's calls begin to be native."""

import subprocess
import sys

FIRST_FETCH = """
import sys
from PIL import Image
from stoker._fetch.scope import Scope

assert "PIL.ImageFile" not in sys.modules
with Scope() as scope:
    Image.open(sys.argv[1]).resize((8, 8)).tobytes()
print(*scope.counts.native)
"""
NO_IMAGES = """
from PIL import Image
from stoker._fetch.scope import Scope

with Scope() as scope:
    pass
print(Image.ID, scope.counts.lines())
"""


def test_the_first_fetch_is_native_though_pillow_has_opened_no_file_yet(folder):
    file = next(folder.glob("*/*"))
    assert "Image.resize" in subprocess.check_output([sys.executable, "-c", FIRST_FETCH, file], text=True).split()


def test_a_fetch_with_no_image_registers_no_plugin():
    """Pillow 9.1's `registered_extensions()` loads the other plugins only while none is registered."""
    assert subprocess.check_output([sys.executable, "-c", NO_IMAGES], text=True).strip() == "[] []"
