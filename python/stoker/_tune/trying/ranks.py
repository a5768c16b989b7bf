"""The ranks on a host share its cores and storage, so they measure the same setting at the same time.

They meet at a socket of their own. The job's process group may be on GPUs, span hosts, or not have been started.
"""

from __future__ import annotations

import contextlib
import os
import socket
import time
from multiprocessing.connection import Connection
from typing import Callable, TypeVar

from stoker._tune.trying.meter import Meter

T = TypeVar("T")

# Under some trainers only one rank loads, so the rest may never come.
_WAIT_SECONDS = 20


class Ranks:
    """The first to arrive leads, and the others do what it asks."""

    def __init__(self, meter: Meter, folder: str, expected: int) -> None:
        self._meter, self.expected = meter, expected
        self._others: list[Connection] = []
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        self._path = os.path.join(folder, "ranks")
        try:
            self._socket.bind(self._path)
        except OSError:
            if not os.path.exists(self._path):
                raise
            self.leads = False
        else:
            self.leads = True
            self._gather()
        self.count = 1 + len(self._others)

    def _gather(self) -> None:
        self._socket.listen(1024)
        deadline = time.monotonic() + _WAIT_SECONDS
        with contextlib.suppress(socket.timeout):
            while 1 + len(self._others) < self.expected:
                self._socket.settimeout(max(deadline - time.monotonic(), 0.01))
                other = self._socket.accept()[0]
                other.settimeout(None)
                self._others.append(Connection(other.detach()))

    def follow(self) -> None:
        while self._socket.connect_ex(self._path) != 0:  # The leader has bound it, and is about to listen.
            time.sleep(0.05)
        leader = Connection(self._socket.detach())
        while True:
            name, arguments = leader.recv()
            leader.send(getattr(self._meter, name)(*arguments))

    def each(self, method: Callable[..., T], *arguments: object) -> list[T]:
        """Calls a method of every rank's Meter at once."""
        name = method.__name__
        for other in self._others:
            other.send((name, arguments))
        return [getattr(self._meter, name)(*arguments), *(other.recv() for other in self._others)]
