"""Starts the probe in every Python that a job runs, then gives way to the environment's own sitecustomize.

`stoker run` puts this file and the probe, as `_stoker_probe`, in a private folder. The wheel's .pth file, or else the
preloaded library, puts that folder at the front of sys.path. This must parse under any Python, since the job may start
any.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
try:
    _probe = __import__("_stoker_probe") if sys.hexversion >= 0x03060000 else None
    if _probe is not None:
        _probe.install_from_environment()
except Exception:
    pass

sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _folder]

# Where the environment has none, this fails as it would have without the probe, and `site` passes over it.
_self = sys.modules.pop("sitecustomize")  # Python 2 clears a module that nothing refers to.
__import__("sitecustomize")
