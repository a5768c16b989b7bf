"""How a process of the job speaks to `stoker try`, and waits there to be ended."""

import os
import sys
import time

TRY_EVENT_VERSION = 1
_sleep = time.sleep  # Bound now, since gevent and tests replace it.


class TryChannel:
    def __init__(self, address: str) -> None:
        self._address = address
        # `stoker` removes it in the end. Unlike the folder inside it, its name is no secret.
        self.folder = os.path.dirname(os.path.dirname(address))

    def send(self, kind: str, **more: object) -> None:
        import json

        text = json.dumps(dict(more, kind=kind, version=TRY_EVENT_VERSION), ensure_ascii=False)
        self._deliver(text.encode("utf-8", "replace"))

    def say_started(self) -> None:
        """Without `json`, since any script may have a module of that name."""
        self._deliver(b'{"kind": "started", "version": %d}' % TRY_EVENT_VERSION)

    def hold(self) -> None:
        """Never returns, whatever a signal's handler raises."""
        while True:
            try:
                _sleep(0.5)
                self._deliver(None)
            except BaseException:
                continue

    def _deliver(self, data: "bytes | None") -> None:
        import _socket

        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
        try:
            connection.settimeout(None)
            connection.connect(self._address)
            if data is not None:
                connection.send(data)
        except (FileNotFoundError, ConnectionError):
            self._end_job()
        finally:
            connection.close()

    def _end_job(self) -> None:
        """`stoker` was killed, so the job ends itself. Only its own processes were given this address."""
        import shutil
        import signal

        mark = os.fsencode("STOKER_PROBE=" + self._address)
        others = []
        for pid in [int(name) for name in os.listdir("/proc") if name.isdigit()]:
            try:
                with open(f"/proc/{pid}/environ", "rb") as environ, open(f"/proc/{pid}/stat", "rb") as stat:
                    if pid != os.getpid() and mark in environ.read().split(b"\0"):
                        others.append((int(stat.read().rpartition(b")")[2].split()[19]), pid))
            except OSError:
                continue
        # One of them does it: two would stop each other.
        try:
            os.mkdir(os.path.join(self.folder, "ending"))
        except FileExistsError:
            _sleep(5)
        except OSError:
            pass
        for number, order in ((signal.SIGSTOP, sorted(others)), (signal.SIGKILL, sorted(others, reverse=True))):
            for _, pid in order:
                try:
                    os.kill(pid, number)
                except OSError:
                    continue
        if os.path.basename(self.folder).startswith("stoker-"):
            shutil.rmtree(self.folder, ignore_errors=True)
        os.kill(os.getpid(), signal.SIGKILL)


def flush_output() -> None:
    """What the script has printed so far would die with it."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except Exception:
            continue
