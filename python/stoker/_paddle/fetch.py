"""How Stoker gets into Paddle's fetcher, in whichever process that runs, and how its batches and counts get back.

As with torch, an iterator's private copy of `collate_fn` is wrapped in a Link, which every fetcher is handed.
"""

from __future__ import annotations

import functools
import itertools
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Callable

import paddle
from paddle.io.dataloader import collate, dataloader_iter, fetcher, worker

import stoker._engine._core as core
from stoker._cores import share_of_cores
from stoker._fetch import patches, scope, trust
from stoker._fetch.blocks import Borrower, Lender
from stoker._fetch.cache import Cache
from stoker._fetch.counts import Counts
from stoker._fetch.identity import Library
from stoker._paddle import transport

_Flatten = Callable[[object], tuple[list[object], object]]  # A batch's arrays, and the structure that held them.

_COLLATING = Library({collate.__name__: ["default_collate_fn"]})

_tokens = itertools.count()
_links: weakref.WeakValueDictionary[tuple[int, int], Link] = weakref.WeakValueDictionary()
_is_exempt: list[Callable[..., object]] = []
_cache: Cache | None = None
_sending: Link | None = None  # In a worker, once it has fetched.


class Link:
    """One iterator's. `counts` has what its fetches did."""

    def __init__(
        self, collate_fn: Callable[..., object], threads: int, token: tuple[int, int], cache: Cache | None
    ) -> None:
        self._collate, self.token, self._cache = collate_fn, token, cache
        self.scope = scope.Scope(threads, None if cache is None else cache.pixels)
        self.counts = Counts()
        self._total: Counts | None = None
        self._counting = threading.Lock()
        self.borrower, self.lender = Borrower(), Lender()
        self.is_collating = False

    def __call__(self, samples: object) -> object:
        own = patches.original_of(collate.default_collate_fn)
        if self is not _sending or self._collate is not own or self.scope.objection_to(_COLLATING):
            return self._collate(samples)
        self.is_collating = True  # No code of the script's will see the batch.
        try:
            return collate.default_collate_fn(samples)
        finally:
            self.is_collating = False

    def __reduce__(self) -> tuple[object, ...]:
        return _link_in_worker, (self._collate, self.scope.threads, self.token, self._cache)

    def take_counts(self) -> Counts:
        counts, self.scope.counts = self.scope.counts, Counts()
        return counts

    def add(self, counts: Counts) -> None:
        with self._counting:
            self.counts.add(counts)
            if self._total is not None:
                self._total.add(counts)

    def count_into(self, total: Counts) -> None:
        """Paddle's thread has been fetching since the iterator was made."""
        with self._counting:
            if self._total is None:
                self._total = total
                total.add(self.counts)


def _link_in_worker(
    collate_fn: Callable[..., object], threads: int, token: tuple[int, int], cache: Cache | None
) -> Link:
    _patch()
    return Link(collate_fn, threads, token, cache)


class _Sent:
    """What a worker puts on its queue. It unpickles as what `receive` makes of `contents`."""

    def __init__(self, receive: Callable[..., object], *contents: object) -> None:
        self._receive, self._contents = receive, contents

    def __reduce__(self) -> tuple[object, ...]:
        return self._receive, self._contents


class _SentTensor(_Sent):
    """With the methods that a worker's loop calls on a tensor."""

    def __init__(self, token: tuple[int, int], lent: transport.Lent) -> None:
        super().__init__(_receive_tensor, token, lent)
        self._sides = lent.sides

    def get_tensor(self) -> _SentTensor:
        return self

    def shape(self) -> tuple[int, ...]:
        return self._sides


def _receive_tensor(token: tuple[int, int], lent: transport.Lent) -> object:
    core.release_ended_loans()
    return lent.open(_links[token].borrower)


def _receive_structure(
    token: tuple[int, int],
    structure: object,
    dropped: list[tuple[int, int]],
    counts: Counts,
    news: list[tuple[str, str | None]],
) -> object:
    link = _links[token]
    link.add(counts)
    trust.hear(news)
    link.borrower.forget(dropped)
    return structure


def _flatten_batch(original: _Flatten) -> _Flatten:
    @functools.wraps(original)
    def flatten_batch(batch: object) -> tuple[list[object], object]:
        link, (parts, structure) = _sending, original(batch)
        if link is None:
            return parts, structure
        loans = [transport.lend(part, link.lender) for part in parts]
        parts = [_SentTensor(link.token, lent) if lent else part for part, lent in zip(parts, loans)]
        news = link.lender.end_batch(), link.take_counts(), trust.take_news()
        return parts, _Sent(_receive_structure, link.token, structure, *news)

    return flatten_batch


def _stacking_in_blocks(original: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(original)
    def default_collate_fn(batch: Sequence[object]) -> object:
        link = _sending
        stacked = transport.stack(batch, link.lender) if link is not None and link.is_collating else None
        return original(batch) if stacked is None else stacked

    return default_collate_fn


def _fetch(original: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(original)
    def fetch(self: fetcher._DatasetFetcher, *arguments: object, **options: object) -> object:
        global _sending
        link = self.collate_fn
        if type(link) is not Link:
            return original(self, *arguments, **options)
        if link.token[0] != os.getpid() and _sending is None:
            _sending = link
            patches.lasting(worker, "_flatten_batch", _flatten_batch)
            patches.during_fetches(collate, "default_collate_fn", _stacking_in_blocks)
        try:
            with link.scope:
                return original(self, *arguments, **options)
        finally:
            if link is not _sending:
                link.add(link.take_counts())

    return fetch


def _linking(original: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(original)
    def start(self: dataloader_iter._DataLoaderIterBase, loader: paddle.io.DataLoader) -> None:
        original(self, loader)
        if not _is_exempt[0](loader):
            threads = max(1, share_of_cores() // max(loader.num_workers, 1))
            link = self._collate_fn = Link(self._collate_fn, threads, (os.getpid(), next(_tokens)), _cache)
            if _cache is not None:
                _cache.complain_on_stderr()
            _links[link.token] = link
            weakref.finalize(link, _release).atexit = False
            if loader.num_workers:
                scope.warm_up()

    return start


def _release() -> None:
    core.release_ended_loans()
    core.free_idle_arrays()


def _patch() -> None:
    for kind in (fetcher._MapDatasetFetcher, fetcher._IterableDatasetFetcher):
        patches.beneath_probe(kind, "fetch", _fetch)


def serve_all(is_exempt: Callable[..., object] = lambda _: False, cache: Cache | None = None) -> None:
    """Every loader that starts an epoch from now on."""
    global _cache
    _is_exempt[:], _cache = [is_exempt], cache
    _patch()
    patches.lasting(dataloader_iter._DataLoaderIterBase, "__init__", _linking)
