"""The probe's state in one process, and the thread that samples its stacks and reports."""

import _thread
import contextlib
import os
import signal
import time

from . import gc_clock, stacks
from .channel import Channel, Sums
from .loop import Loop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType

# Bound now, since gevent and tests replace them.
_sleep = time.sleep
_start_thread = _thread.start_new_thread
monotonic = time.monotonic

_PROFILES = ("loading", "transforms", "step", "loading_lines", "sampler_lines", "step_lines", "startup_lines")
# A short job needs many samples soon. A long one has time, and should pay less.
_SHORTEST_PAUSE_SECONDS = 0.04
_LONGEST_PAUSE_SECONDS = 0.5
_SHORTEST_EVENT_PAUSE_SECONDS = 0.25
_LONGEST_SAMPLE_SECONDS = 5.0  # Anything longer is a suspended process.
_HELD_UP_SECONDS = 5.0
_GOLDEN_RATIO = 0.6180339887


def _rank() -> int:
    for name in ("RANK", "PADDLE_TRAINER_ID", "OMPI_COMM_WORLD_RANK", "LOCAL_RANK", "SLURM_PROCID"):
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    return 0


class Process:
    def __init__(self, address: str, loop_start: "float | None", on_fault: "Callable[[Exception], None]") -> None:
        self.pid = os.getpid()
        self.is_worker = False
        self.place_among_workers: dict[str, int] = {}  # Only for an iterable.
        self.rank: int | None = None
        self.loop = Loop(monotonic())
        self.state: dict[str, object] = {}  # What the adapters add to the loop's own.
        self.fetch = Sums()
        self.fetching: tuple[int, float] | None = None  # The thread that is making a batch, and since when.
        self.profile = {name: Sums() for name in _PROFILES}
        self.main_thread = _thread.get_ident()
        self.loop_thread = self.main_thread
        self.channel = Channel(address)
        self.stopped = False
        self.inherited_loop_start = loop_start
        self._born = monotonic()
        self._first_loader_seen: float | None = None
        self._on_fault = on_fault
        self._stacks = stacks.Stacks()
        self._place = ""
        self._fetch_place = ""
        self._sampled_gc_seconds = gc_clock.seconds()
        self._report_lock = _thread.allocate_lock()
        self._reported_at = 0.0
        # The thread inherits the mask, so it never takes a signal that the job has blocked.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, range(1, 32))
        try:
            # With no thread to spare, the job is still timed, and reported at the end of epochs.
            with contextlib.suppress(RuntimeError):
                _start_thread(self._run, ())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def report_soon(self) -> None:
        """For the loop's own thread: the process may end before the next report is due."""
        if monotonic() - self._reported_at > _SHORTEST_PAUSE_SECONDS:
            self.report()

    def report(self, patience_seconds: float = 0, **more: object) -> None:
        if os.getpid() != self.pid or not self._report_lock.acquire(timeout=patience_seconds):
            return
        try:
            self._reported_at = monotonic()
            loaders = list(self.loop.loaders.values())
            event = dict(more, pid=self.pid, worker=self.is_worker, fetch=self.fetch.unreported())
            event["profile"] = {name: sums.unreported() for name, sums in self.profile.items() if sums.totals}
            if self.is_worker:
                event.update(self.place_among_workers, fetch_place=self._fetch_place)
            else:
                event.update(rank=_rank() if self.rank is None else self.rank, state=self._loop_state())
                event["loaders"] = [
                    {
                        "key": loader.key,
                        "facts": dict(loader.facts.copy(), **loader.more_facts()),
                        "times": loader.times.unreported(),
                    }
                    for loader in loaders
                ]
            if self.channel.send(event, patience_seconds):
                for sums in [self.fetch, *self.profile.values(), *(loader.times for loader in loaders)]:
                    sums.mark_reported()
        finally:
            self._report_lock.release()

    def _loop_state(self) -> "dict[str, object]":
        loop = self.loop
        return dict(
            self.state,
            phase=loop.phase(),
            phase_seconds=monotonic() - loop.mark,
            longest_step_seconds=loop.longest_step_seconds,
            place=self._place,
            loop_start_seconds=loop.start,
            last_batch_seconds=loop.last_batch,
        )

    def _pause_seconds(self, now: float) -> float:
        start = self.loop.start or self.inherited_loop_start or self._first_loader_seen
        age = now - self._born
        if start is None:
            return min(_LONGEST_PAUSE_SECONDS / 2, _SHORTEST_PAUSE_SECONDS + age)
        # A worker that has time to nap holds nobody up.
        if self.is_worker and age > 1 and self.fetching is None and self.fetch.totals.get("seconds", 0) < age / 10:
            return _LONGEST_PAUSE_SECONDS
        return min(_LONGEST_PAUSE_SECONDS, _SHORTEST_PAUSE_SECONDS + (now - start) / 40)

    def _run(self) -> None:
        with contextlib.suppress(Exception), open("/proc/thread-self/comm", "wb") as name:
            name.write(b"stoker-probe")
        try:
            previous = monotonic()
            samples = 0
            while not self.channel.listener_is_gone:
                if self._first_loader_seen is None and (self.loop.loaders or self.is_worker):
                    self._first_loader_seen = previous
                samples += 1
                pause = self._pause_seconds(previous)
                # Uneven pauses, so that the samples do not fall in step with the loop.
                _sleep(pause * (0.5 + samples * _GOLDEN_RATIO % 1))
                if self.stopped:
                    return
                now = monotonic()
                self._sample(now, min(now - previous, _LONGEST_SAMPLE_SECONDS))
                previous = now
                if now - self._reported_at >= max(_SHORTEST_EVENT_PAUSE_SECONDS, (3 if self.is_worker else 2) * pause):
                    self.report()
        except Exception as error:
            self._on_fault(error)

    def _sample(self, now: float, seconds: float) -> None:
        fetching = self.fetching
        frames = stacks.current_frames()
        del frames[_thread.get_ident()]  # Our own frame would make a cycle, and keep the job's frames alive.
        self._fetch_place = ""
        if fetching is not None:
            self._sample_fetch(frames.get(fetching[0]), seconds)
            if now - fetching[1] > _HELD_UP_SECONDS:
                self._fetch_place = self._stacks.place(frames.get(fetching[0]))
        if not self.is_worker:
            self._sample_loop(frames, seconds)
        elif any(self._stacks.hands_over(frame) for thread, frame in frames.items() if thread != self.main_thread):
            self.profile["loading"].add("handover", seconds)

    def _sample_fetch(self, frame: "FrameType | None", seconds: float) -> None:
        stage, name = self._stacks.in_fetch(frame)
        if self._stacks.is_in_fixable_call(frame):
            self.fetch.add("fixable_seconds", seconds)
        self.profile["loading"].add(stage, seconds)
        if name:
            self.profile["transforms" if stage == "transform" else "loading_lines"].add(name, seconds)

    def _sample_loop(self, frames: "dict[int, FrameType]", seconds: float) -> None:
        phase = self.loop.phase()
        frame = frames.get(self.main_thread)
        gc_seconds = gc_clock.seconds() - self._sampled_gc_seconds
        self._sampled_gc_seconds += gc_seconds
        if self.loop.start is None:
            self._place = self._stacks.place(frame)
            if self._place:
                self.profile["startup_lines"].add(self._place, seconds)
        elif phase == "wait" and self.loop_thread == self.main_thread:
            self._place = self._stacks.place(frame)
            if self.fetching is None and self._stacks.hands_over(frame):
                self.profile["loading"].add("handover", seconds)
            sampler_place = self._stacks.in_sampler(frame)
            if sampler_place is not None:
                self.profile["sampler_lines"].add(sampler_place, seconds)
        elif phase != "between":
            stage, self._place = self._stacks.in_step(frame)
            # A collection holds the GIL, so it is timed, not sampled.
            self.profile["step"].add("gc", gc_seconds)
            self.profile["step"].add(stage, max(0.0, seconds - gc_seconds))
            if self._place:
                self.profile["step_lines"].add(self._place, seconds)
