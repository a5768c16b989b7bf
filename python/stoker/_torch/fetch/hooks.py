"""How Stoker gets into torch's fetcher, in whichever process that runs, and how its counts get back.

The loader, its workers, sampler and hooks are left alone. An iterator's private copy of `collate_fn` is wrapped in a
Link, since that is the one thing that torch hands to every fetcher, under fork and spawn alike.
"""

from __future__ import annotations

import functools
import importlib
import itertools
import os
import sys
import weakref
from typing import Callable, NamedTuple

from torch.utils.data import dataloader
from torch.utils.data._utils import fetch
from torch.utils.data._utils.fetch import _BaseDatasetFetcher

import stoker._engine._core as core
from stoker._fetch import patches, scope, trust
from stoker._fetch.blocks import Borrower
from stoker._fetch.cache import Cache
from stoker._fetch.counts import Counts
from stoker._tensors import dynamo, pool
from stoker._torch import policy
from stoker._torch.fetch.session import Session
from stoker._torch.transport.parcel import Parcel

# Their `_worker_loop` puts what is fetched straight on a queue.
_WORKER_MODULES = ("torch.utils.data._utils.worker", "torchdata.stateful_dataloader.worker")

_tokens = itertools.count()
_links: weakref.WeakValueDictionary[tuple[int, int], Link] = weakref.WeakValueDictionary()
_serving_all: dict[str, _Request] = {}  # By who has asked for every loader to be served.


class _Request(NamedTuple):
    threads: int | None
    is_exempt: Callable[[object], object]
    cache: Cache | None


class Link:
    """One iterator's. `counts` has what its fetches did, and each of `totals` is added to as well."""

    def __init__(
        self,
        collate: Callable[..., object],
        threads_in_all: int,
        workers: int,
        token: tuple[int, int],
        cache: Cache | None,
    ) -> None:
        self.collate, self.token, self.cache = collate, token, cache
        self._threads_in_all, self._workers = threads_in_all, workers
        self.threads = policy.threads_in_a_fetch(workers, threads_in_all)
        self.counts = Counts()
        self.totals: list[Counts] = []
        self.borrower = Borrower()
        self.session: Session | None = None

    def __call__(self, samples: object) -> object:
        return self.collate(samples)

    def __reduce__(self) -> tuple[object, ...]:
        return _link_in_worker, (self.collate, self._threads_in_all, self._workers, self.token, self.cache)

    def share_threads_among(self, workers: int) -> None:
        """Between fetches, in a worker of a count that changes."""
        before, self.threads = self.threads, policy.threads_in_a_fetch(workers, self._threads_in_all)
        if self.session is not None and self.threads != before:
            self.session.scope.threads = self.threads
            self.session.scope.executor = core.Executor(self.threads, self.session.scope.cache)

    def add(self, counts: Counts | None) -> None:
        if counts is not None:
            for total in (self.counts, *self.totals):
                total.add(counts)


def _link_in_worker(
    collate: Callable[..., object], threads_in_all: int, workers: int, token: tuple[int, int], cache: Cache | None
) -> Link:
    patch()
    return Link(collate, threads_in_all, workers, token, cache)


class _CollateSetter:
    """Sees torch's iterators take their `_collate_fn`. Wrapping their `__init__` would move its warnings here."""

    def __set__(self, iterator: dataloader._BaseDataLoaderIter, collate: Callable[..., object]) -> None:
        caller = sys._getframe(1)
        if caller.f_globals is vars(dataloader) and caller.f_code.co_name == "__init__":
            loader = caller.f_locals["loader"]
            total = getattr(loader, "_stoker_counts", None)
            if total is not None or not all(request.is_exempt(loader) for request in _serving_all.values()):
                cache = loader._cache_for(None) if hasattr(loader, "_pixel_cache") else cache_for_all(loader)
                collate = _new_link(collate, iterator._num_workers, total, cache)
        vars(iterator)["_collate_fn"] = collate


def cache_for_all(loader: object) -> Cache | None:
    """That of `--cache`, unless the loader is exempt."""
    cache = next((each.cache for each in _serving_all.values() if each.cache and not each.is_exempt(loader)), None)
    if cache is not None:
        cache.complain_on_stderr()
    return cache


def _new_link(collate: Callable[..., object], workers: int, total: Counts | None, cache: Cache | None) -> Link:
    threads = next((each.threads for each in _serving_all.values() if each.threads), None) or policy.default_threads()
    link = Link(collate, threads, workers, (os.getpid(), next(_tokens)), cache)
    link.totals += [] if total is None else [total]
    _links[link.token] = link
    if not workers:
        weakref.finalize(link, _release).atexit = False
    elif dynamo.is_compiling_calls():
        link.add(_left_to_compiler("DataLoader.__iter__"))
    else:
        _warm_up()
    return link


def _left_to_compiler(call: str) -> Counts:
    counts = Counts()
    counts.fell_back(call, "it is called inside torch.compile")
    return counts


def _release() -> None:
    pool.clear()
    if hasattr(runs := sys.modules.get("stoker._libraries.runs"), "forget"):
        runs.forget()  # type: ignore[union-attr]


def _warm_up() -> None:
    with scope.entered():
        if "torchvision.datasets" in sys.modules:
            importlib.import_module("stoker._torch.fetch.known_batch")
        scope.warm_up()


class Delivery:
    """What a worker sends. It unpickles as the batch."""

    def __init__(self, token: tuple[int, int], parcel: Parcel, *news: object) -> None:
        self.parcel, self._token, self._news = parcel, token, news

    def __reduce__(self) -> tuple[object, ...]:
        return _receive, (self._token, self.parcel, *self._news)


def _receive(
    token: tuple[int, int],
    parcel: Parcel,
    dropped: list[tuple[int, int]],
    counts: Counts | None,
    news: list[tuple[str, str | None]],
) -> object:
    link = _links[token]
    link.add(counts)
    trust.hear(news)
    try:
        return parcel.open(link.borrower)
    finally:
        link.borrower.forget(dropped)


def _is_called_by_worker_loop() -> bool:
    caller = sys._getframe(3)
    if caller.f_back is not None and caller.f_globals.get("__name__", "").endswith(patches.PROBE_MODULE):
        caller = caller.f_back
    return caller.f_code.co_name == "_worker_loop" and caller.f_globals.get("__name__") in _WORKER_MODULES


def _take_link(fetcher: _BaseDatasetFetcher) -> Link:
    link: Link = fetcher.collate_fn
    vars(fetcher).update(collate_fn=link.collate, _stoker_link=link)
    if link.session is None:
        link.session = Session(link.threads, link.token[0] != os.getpid() and _is_called_by_worker_loop(), link.cache)
    return link


def _fetch(original: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(original)
    def fetch(self: _BaseDatasetFetcher, possibly_batched_index: object) -> object:
        link: Link | None = _take_link(self) if type(self.collate_fn) is Link else self.__dict__.get("_stoker_link")
        if link is None or (session := link.session) is None:
            return original(self, possibly_batched_index)
        if dynamo.is_compiling_calls():
            link.add(_left_to_compiler("DataLoader.__next__"))
            return original(self, possibly_batched_index)
        if session.fetches_to_skip:
            session.fetches_to_skip -= 1
            return original(self, possibly_batched_index)
        lender = session.scope.lender
        # With no workers, two threads may share an iterator.
        if not session.busy.acquire(blocking=lender is not None):
            return original(self, possibly_batched_index)
        try:
            box = [session.fetch(self, possibly_batched_index, original)]
            parcel = None if lender is None else session.pack(box)
            if parcel is None or lender is None:
                return box.pop()
            return Delivery(link.token, parcel, lender.end_batch(), session.take_counts(), trust.take_news())
        finally:
            if lender is None:
                link.add(session.take_counts())
            session.busy.release()

    return fetch


def patch() -> None:
    patches.lasting(dataloader._BaseDataLoaderIter, "_collate_fn", lambda _: _CollateSetter())
    for fetcher in (fetch._MapDatasetFetcher, fetch._IterableDatasetFetcher):
        patches.beneath_probe(fetcher, "fetch", _fetch)


def serve_all(
    asker: str,
    threads: int | None = None,
    is_exempt: Callable[..., object] = lambda _: False,
    cache: Cache | None = None,
) -> None:
    patch()
    _serving_all[asker] = _Request(threads, is_exempt, cache)


def stop_serving_all(asker: str) -> bool:
    """Returns whether nobody else has asked."""
    _serving_all.pop(asker, None)
    return not _serving_all
