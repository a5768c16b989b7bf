"""Time spent collecting garbage.

The callback is built from C functions alone. Were it to run any bytecode, a signal that arrived during a collection
would have its handler run inside it, where Python drops exceptions: the job would miss a Ctrl-C or a `sys.exit()`.
"""

from collections import deque
from functools import partial
from itertools import accumulate
from operator import getitem, sub
from time import monotonic

_began = deque([monotonic()], 1)
_total = deque([0.0], 1)
_now = iter(monotonic, None)
_running_totals = accumulate(map(sub, _now, iter(partial(getitem, _began, 0), None)))


class _Phases:
    start = property(partial(next, map(_began.append, _now)))
    stop = property(partial(next, map(_total.append, _running_totals)))


# For `gc.callbacks`, which passes "start" or "stop": reading that attribute takes the time.
callback = partial(getattr, _Phases())


def seconds() -> float:
    return _total[0]
