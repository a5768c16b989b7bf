"""Carries events to `stoker`, and keeps the sums that they report."""

import json
import os
import socket

EVENT_VERSION = 1
_MAX_NAMES = 512


class Channel:
    """A datagram socket: sending never raises a signal, and waits only when asked to."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._socket: socket.socket | None = None
        self._identity = (0, 0)
        self.listener_is_gone = False

    def send(self, event: "dict[str, object]", patience_seconds: float = 0) -> bool:
        # A file name may hold bytes that are not UTF-8, which must not cost the event.
        data = json.dumps(dict(event, version=EVENT_VERSION), ensure_ascii=False).encode("utf-8", "replace")
        try:
            connection = self._connection()
            connection.settimeout(patience_seconds)
            connection.send(data)
        except (FileNotFoundError, ConnectionError):
            self.listener_is_gone = True
            return False
        except OSError:
            return False
        return True

    def close(self) -> None:
        if self._socket is None:
            return
        if self._owns_descriptor(self._socket):
            self._socket.close()
        else:
            self._socket.detach()
        self._socket = None

    def _owns_descriptor(self, connection: socket.socket) -> bool:
        """The job may have closed every descriptor, and opened a file of its own under our number."""
        try:
            status = os.fstat(connection.fileno())
        except OSError:
            return False
        return (status.st_dev, status.st_ino) == self._identity

    def _connection(self) -> socket.socket:
        # It stays open, so that a job that has run out of descriptors can still say so.
        if self._socket is None or not self._owns_descriptor(self._socket):
            self.close()
            connection = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            try:
                connection.connect(self._address)
            except OSError:
                connection.close()
                raise
            status = os.fstat(connection.fileno())
            self._socket, self._identity = connection, (status.st_dev, status.st_ino)
        return self._socket


class Sums:
    """Totals by name. One thread adds while another reports, so the totals only grow and the reporter subtracts."""

    def __init__(self) -> None:
        self.totals: dict[str, float] = {}
        self._reported: dict[str, float] = {}
        self._offered: dict[str, float] = {}

    def add(self, name: str, amount: float) -> None:
        totals = self.totals
        if name in totals:
            totals[name] += amount
        elif len(totals) < _MAX_NAMES:
            totals[name] = amount

    def unreported(self) -> "dict[str, float]":
        self._offered = self.totals.copy()
        reported = self._reported
        return {
            name: round(total - reported.get(name, 0), 6)
            for name, total in self._offered.items()
            if total != reported.get(name)
        }

    def mark_reported(self) -> None:
        """What the latest unreported() gave has arrived. Otherwise it goes again with the next event."""
        self._reported = self._offered
