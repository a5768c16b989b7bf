"""Starts the probe in every Python that a job runs, then gives way to the environment's own sitecustomize.

`stoker run` puts this file and the probe, as `_stoker_probe`, in a private folder at the front of PYTHONPATH. It must
parse under any Python, since the job may start any.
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

_self = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if "sitecustomize" not in str(_error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _self)
