"""Runs habits, in the working folder, and prints what each could see.

With a habit's name, it is that habit's script. With none, it reads names and folders from its input, and runs each
habit in two forked children, as stock and as `--fix` has it, so that torch is imported only once. Those of
`on_cache` also get a cache. With HABITS_CACHE set, all share one, so that later habits find it filled.
"""

import contextlib
import gc
import importlib
import json
import multiprocessing.util
import os
import signal
import sys
import traceback
import warnings
from pathlib import Path

import harness

from stoker._fetch.cache import Cache
from stoker._torch.fetch import hooks
from support.images import seed_everything

_PATIENCE_SECONDS = 120


def _keep_counts():
    kept, init = [], hooks.Link.__init__

    def keeping(link, *arguments, **options):
        init(link, *arguments, **options)
        kept.append(link.counts)

    hooks.Link.__init__ = keeping
    return kept


def run(name):
    theme, _, function = name.partition(".")
    habit, counts, seen = getattr(importlib.import_module(theme), function), _keep_counts(), []
    if not habit.leaves_early:
        multiprocessing.util.register_after_fork(harness, harness.print_generators_at_exit)
    warnings.simplefilter("default")
    warnings.simplefilter("ignore", ResourceWarning)
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="torchvision.datasets")
    seed_everything(0)
    for value in habit():
        seen += [harness.describe(value), harness.generator_states()]
    seen.append(harness.generator_states())
    result = {
        "seen": seen,
        "must_be_native": habit.native,
        "native": sum(each.native.get(habit.native, 0) for each in counts),
        "counts": [line for each in counts for line in each.lines()],
    }
    Path("result.json").write_text(json.dumps(result))


def _new_cache():
    return Cache(f"habits {os.getpid()}", 256 << 20)


def _start(name, folder, fixed, cache=None):
    if child := os.fork():
        return child
    status = 1
    try:
        os.setpgid(0, 0)
        signal.alarm(_PATIENCE_SECONDS)
        os.chdir(folder)
        output = os.open("output.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        if fixed:
            hooks.serve_all("--fix", 4, cache=_new_cache() if name.startswith("on_cache.") else cache)
        run(name)
        gc.collect()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        multiprocessing.util._exit_function()
        os._exit(status)


def _finish(child):
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child, signal.SIGKILL)  # Its workers, if it hung or crashed.
    return status


def serve():
    for file in sorted(Path(__file__).parent.glob("on_*.py")):
        importlib.import_module(file.stem)
    gc.freeze()
    cache = _new_cache() if os.environ.get("HABITS_CACHE") else None
    for line in sys.stdin:
        name, stock, fixed = json.loads(line)
        children = [_start(name, stock, False), _start(name, fixed, True, cache)]
        print(json.dumps([_finish(child) for child in children]), flush=True)


if __name__ == "__main__":
    run(sys.argv[1]) if sys.argv[1:] else serve()
