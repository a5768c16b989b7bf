"""One pass over the sampler: how far it has got, and what it takes to get there again."""

from __future__ import annotations

import array
import contextlib
import itertools
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import Callable, cast

from torch.utils.data import BatchSampler, DataLoader, IterableDataset

import stoker._engine._core as core
from stoker._tensors import generators
from stoker._tensors.generators import GeneratorStates
from stoker._torch.keys import listed, numbers_of
from stoker._torch.ranks import rank
from stoker._torch.resuming import layout
from stoker._torch.resuming.fingerprint import fingerprint
from stoker._torch.resuming.order import OrderState
from stoker._torch.resuming.state import SavedEpoch, SavedOrder, SavedPlace
from stoker._torch.resuming.tally import Count, Tally

_INDICES_AT_A_TIME = 4096


class Epoch:
    """Stands in for the loader's index sampler, for either path, during one epoch."""

    def __init__(self, loader: DataLoader[object], on_advance: Callable[[Epoch], None]) -> None:
        self._on_advance = on_advance
        self._sampler = loader._index_sampler
        self._batched = loader._auto_collation
        self._order = OrderState(loader)
        self._is_stream = isinstance(loader.dataset, IterableDataset)
        self._streams_here = self._is_stream and loader.num_workers == 0
        self._resumed: Iterator[object] | None = None
        self._to_replay: SavedEpoch | None = None
        self._is_own_share = True
        self._before_drawing: GeneratorStates | None = None
        # A sampler may draw in `iter()`, or when it is first asked for an index.
        self._at_iter: SavedOrder | None = None
        self._at_first_index: SavedOrder | None = None
        self.tally = Tally(Count())  # Batches that were only prefetched do not count.
        self.seed: int | None = None
        self.seed_to_take: int | None = None
        self.number = 0  # Counts the epochs that share a seed, as they do with persistent workers.
        self.keyed_by_rank = False  # As draws were when a state of version 1 was saved.
        self.drew_order = False  # Whether the order was seen to come from the global generators.
        self.finished = False
        self._advanced = False

    @property
    def batches(self) -> int:
        return self.tally.count.batches

    @property
    def samples(self) -> int:
        return self.tally.count.samples

    @property
    def key(self) -> int:
        """Of the epoch's draws. Ranks that share a seed share it, and differ only by their indices."""
        assert self.seed is not None
        return core.derive_key(core.derive_key(self.seed, rank() if self.keyed_by_rank else 0), self.number)

    @property
    def was_advanced(self) -> bool:
        return self.finished or self._advanced

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[object]:
        if self._resumed is not None:
            return self._tallied(self._resumed)
        self._at_iter = self._watch()
        indices = iter(self._sampler)
        self._note_draws()
        return self._tallied(indices)

    def _watch(self) -> SavedOrder:
        saved = self._order.save()
        self._before_drawing = saved["global"]
        return saved

    def _note_draws(self) -> None:
        if self._before_drawing is not None:
            self.drew_order |= generators.have_moved(self._before_drawing)
            self._before_drawing = None

    def _numbers(self, batch: object) -> array.array[int]:
        indices = cast("Collection[object]", batch) if self._batched else [batch]
        return array.array("q", [0]) * len(indices) if self._is_stream else numbers_of(indices)

    def _tallied(self, indices: Iterator[object]) -> Iterator[object]:
        if self._at_first_index is None:
            self._at_first_index = self._watch()
        for batch in indices:
            if not self._streams_here:  # Such a dataset draws later, while its first batch is made.
                self._note_draws()
            # A sampler may go on to reuse its list, while this batch is still waiting its turn.
            if self._batched and (type(batch) is list or not hasattr(batch, "__len__")):
                batch = listed(batch)
            if self.tally.take(self._numbers(batch)):
                yield batch

    def take_seed(self, drawn: int) -> None:
        self.seed = drawn if self.seed_to_take is None else self.seed_to_take
        if self._streams_here:  # torch calls `iter(dataset)` next.
            self._watch()

    def advance(self, turn: int | None = None, batch: object = None) -> int:
        """Counts a batch as handed over, by default the oldest, and returns its size."""
        self._note_draws()
        self._advanced = True
        self._on_advance(self)
        turn = next(iter(self.tally.outstanding_turns)) if turn is None else turn
        return self.tally.receive(turn, fingerprint(batch) if self._is_stream else None)

    def is_complete(self) -> bool:
        with contextlib.suppress(TypeError):
            return self.batches >= len(self)
        return False

    def save(self, without_last_batch: bool = False) -> SavedPlace:
        count = self.tally.count_before_last if without_last_batch else self.tally.count
        return {
            "batches": count.batches,
            "samples": count.samples,
            "checksum": count.checksum,
            "early": count.early,
            "complete": self.is_complete(),
            "at_iter": self._at_iter,
            "at_first_index": self._at_first_index,
        }

    @contextlib.contextmanager
    def _replaying(self, moment: SavedOrder | None) -> Iterator[None]:
        """For the block, the global generators are as they were at that moment of this epoch."""
        assert moment is not None
        with generators.preserved():
            self._order.restore_generators(moment)
            yield

    def resume(self, loader: DataLoader[object], saved: SavedEpoch, seeded_alike: bool) -> None:
        """Runs the sampler again from the same draws, past the batches that the loop had received."""
        self._at_iter, self._at_first_index = saved["at_iter"], saved["at_first_index"]
        assert self._at_iter is not None
        self._order.restore_samplers(self._at_iter)
        error = layout.change_of_layout(loader, saved, needs_same_batches=False)
        if error is not None and not saved["complete"]:
            raise error
        if error is not None:
            self._resumed = iter(())
            self.tally = Tally(Count(len(self), saved["samples"]))
            return
        self._is_own_share = layout.share_of(loader)[: len(saved["share"])] == saved["share"]
        now = self._order.save()
        self._order.restore_generators(self._at_iter)
        self._resumed = iter(self._sampler)
        self.drew_order = generators.have_moved(self._at_iter["global"])
        self._order.restore_generators(now)
        if self._is_stream:
            self._to_replay = saved
        elif self._at_first_index is not None:
            with self._replaying(self._at_first_index):
                anew = layout.can_batch_anew(loader, saved)
                rest = self._skip_samples(saved) if anew else self._skip_batches(self._resumed, saved)
                # One more than is skipped, so that the sampler starts here even if nothing is.
                self._resumed = itertools.chain(list(itertools.islice(rest, 1)), rest)
                self.drew_order |= generators.have_moved(self._at_first_index["global"])
            self._verify(saved, "the sampler", "Give the sampler a state_dict and a load_state_dict")
            if self.keyed_by_rank:  # Its positions went on from those of the rank that saved.
                self.tally.count = self.tally.count._replace(samples=saved["samples"])
        if saved["batches"] and not seeded_alike and (self._is_stream or self.drew_order):
            cause = f"the state is that of rank {saved['share'][0]}, whose order comes from another seed"
            raise layout.refusal(cause, "Save and load a state on each rank")

    def _skip_samples(self, saved: SavedEpoch) -> Iterator[object]:
        indices = iter(self._sampler.sampler)
        skipped, samples, checksum = itertools.islice(indices, saved["samples"]), 0, 0
        while numbers := numbers_of(itertools.islice(skipped, _INDICES_AT_A_TIME)):
            samples, checksum = samples + len(numbers), zlib.crc32(numbers, checksum)
        size, drop_last = self._sampler.batch_size, self._sampler.drop_last
        batches = samples // size
        with contextlib.suppress(TypeError):  # So that the epoch ends at its length, whatever the size was before.
            batches = len(self) - len(BatchSampler(range(samples, len(self._sampler.sampler)), size, drop_last))
        self.tally = Tally(Count(batches, samples, checksum))
        return iter(BatchSampler(indices, size, drop_last))

    def _skip_batches(self, indices: Iterator[object], saved: SavedEpoch) -> Iterator[object]:
        samples = checksum = 0
        for numbers in map(self._numbers, itertools.islice(indices, saved["batches"])):
            samples, checksum = samples + len(numbers), zlib.crc32(numbers, checksum)
        if saved["early"] and not self._is_own_share:
            cause = f"with in_order=False, only rank {saved['share'][0]} received the batches that its state lists"
            raise layout.refusal(cause, "Save and load a state on each rank")
        self.tally = Tally(Count(saved["batches"], samples, checksum, tuple(saved["early"])))
        return indices

    def _verify(self, saved: SavedEpoch, source: str, way_out: str) -> None:
        count = self.tally.count
        is_same = (
            count.samples == saved["samples"] if saved["checksum"] is None else count.checksum == saved["checksum"]
        )
        if self._is_own_share and not is_same:
            raise layout.refusal(f"run again, {source} does not begin with the samples that it gave before", way_out)

    @property
    def replays(self) -> bool:
        """An IterableDataset cannot seek, so what it had given is made again, from the same draws, and dropped."""
        return self._to_replay is not None and self._to_replay["batches"] > 0

    @contextlib.contextmanager
    def starting(self, again: Callable[[], Iterable[tuple[int | None, object]]]) -> Iterator[None]:
        """Goes round the making of torch's iterator. `again` gives that iterator's turns and batches."""
        if self._to_replay is None or not self.replays:
            yield
            self._note_draws()
            return
        with self._replaying(self._at_iter):
            yield
            for turn, batch in itertools.islice(again(), self._to_replay["batches"]):
                assert turn is not None
                self.tally.receive(turn, fingerprint(batch))
        way_out = "Keep num_workers, and let the dataset draw only from a generator that it seeds for each epoch"
        self._verify(self._to_replay, "the IterableDataset", way_out)
