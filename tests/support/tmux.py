"""A real terminal for tests: one tmux server, with one pane."""

import shlex
import subprocess
import tempfile
import time
from pathlib import Path


class Tmux:
    def __init__(self, command, env, columns=80, rows=24):
        """Runs `command`, a list of arguments or a line for sh. The pane stays after it ends."""
        self._folder = tempfile.TemporaryDirectory()  # A socket's path must be short.
        settings = Path(self._folder.name) / "conf"
        settings.write_text("set -g status off\nset -g remain-on-exit on\nset -g escape-time 0\n")
        self._prefix = ["tmux", "-u", "-f", settings, "-S", Path(self._folder.name) / "socket"]
        self._env = {**env, "SHELL": "/bin/sh", "LC_ALL": "C.UTF-8"}
        line = command if isinstance(command, str) else "exec " + shlex.join(map(str, command))
        self._run("new-session", "-d", "-x", columns, "-y", rows, line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._run("kill-server")
        self._folder.cleanup()

    def _run(self, *arguments):
        return subprocess.check_output([*self._prefix, *map(str, arguments)], env=self._env, encoding="utf-8")

    def screen(self, with_escapes=False):
        return self._run("capture-pane", "-p", *(["-e"] if with_escapes else []))

    def variable(self, name):
        return self._run("display-message", "-p", f"#{{{name}}}").strip()

    def press(self, *keys):
        self._run("send-keys", *keys)

    def resize(self, columns, rows):
        self._run("resize-window", "-x", columns, "-y", rows)

    def wait_for(self, wanted, seconds=30):
        """Returns the first screen that holds the text `wanted`, or of which the function `wanted` is true."""
        deadline = time.monotonic() + seconds
        while True:
            screen = self.screen()
            if wanted(screen) if callable(wanted) else wanted in screen:
                return screen
            assert time.monotonic() < deadline, f"never saw {wanted!r} on:\n{screen}"
            time.sleep(0.05)
