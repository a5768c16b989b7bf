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

# A shell's PYTHONPATH=$PYTHONPATH:src would have left an empty entry where our folder now is, and so have put the
# working folder on the path. It is put back for this Python, and spelled out for those that it starts.
_entries = os.environ.get("PYTHONPATH", "").split(":")
_stands_for = []
if os.environ.pop("STOKER_PATH_WAS_EMPTY", "") and len(_entries) > 1 and _folder in _entries:
    _entries.insert(_entries.index(_folder) + 1, "")
    os.environ["PYTHONPATH"] = ":".join(_entries)
    _stands_for = [os.path.abspath("")]
sys.path[:] = [
    _kept for _entry in sys.path for _kept in ([_entry] if os.path.abspath(_entry) != _folder else _stands_for)
]

_self = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if "sitecustomize" not in str(_error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _self)
