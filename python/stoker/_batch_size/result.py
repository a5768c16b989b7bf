"""What `find_batch_size` found, and its wording."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass

import stoker._engine._core as core

NEAR_BEST = 0.9


def recommend(samples_per_second: dict[int, float]) -> int:
    best = max(samples_per_second.values())
    return min(size for size, rate in samples_per_second.items() if rate >= NEAR_BEST * best)


@dataclass(frozen=True, repr=False)
class BatchSizes:
    """What `find_batch_size` found. Printing it gives a table with advice.

    Attributes:
        recommended: The smallest size timed that reaches 90% of the best throughput.
        largest: The largest size that ran within the budget.
        fixed_bytes: The part of a step's peak that does not depend on the batch size.
        bytes_per_sample: What each sample adds to the peak.
        linear: Whether the measured peaks are within 5% of that line. `largest` holds even if they are not.
        device: The name of the device that was measured.
        budget_bytes: The memory that a step was allowed to take.
        reserve_bytes: The memory that was left for other programs.
        held_bytes: What a step at `largest` took, with the allocator's waste.
        max_batch_size: The largest size that the search was allowed to try.
        probed: The small sizes from which the line was found.
        peak_bytes: The measured peak at each size.
        samples_per_second: The measured throughput at each size that was timed.
        steps: The number of steps that were run in all.
        timing_steps: How many of those steps were run for their time.
        weight_bytes: The memory of the weights, or None if neither `model` nor `optimizer` was given.
        gradient_bytes: The memory of the gradients, or None if neither was given.
        optimizer_bytes: The memory of the optimizer's state, or None if `optimizer` was not given.
    """

    recommended: int
    largest: int
    fixed_bytes: int
    bytes_per_sample: int
    linear: bool
    device: str
    budget_bytes: int
    reserve_bytes: int
    held_bytes: int
    max_batch_size: int
    probed: list[int]
    peak_bytes: dict[int, int]
    samples_per_second: dict[int, float]
    steps: int
    timing_steps: int
    weight_bytes: int | None = None
    gradient_bytes: int | None = None
    optimizer_bytes: int | None = None

    def predict(self, batch_size: int) -> int:
        """Returns the predicted peak of a step, in bytes. Small batches share a floor, which the optimizer sets.

        Args:
            batch_size: Any size, whether or not it was measured.
        """
        floor = self.peak_bytes[min(self.peak_bytes)] if batch_size >= min(self.peak_bytes) else 0
        return max(floor, self.fixed_bytes + self.bytes_per_sample * batch_size)

    @property
    def caveat(self) -> str | None:
        """A warning if memory did not grow in a straight line with the batch, and otherwise None."""
        if not self.linear:
            return (
                "Memory does not grow linearly with the batch, so the fixed and per-sample figures hold only near "
                f"{self.largest}. That size was found by running it."
            )
        if self.bytes_per_sample == 0 and len(self.peak_bytes) > 2:
            return f"Memory on {self.device} does not grow with the batch: does step use its argument and that device?"
        return None

    def __repr__(self) -> str:
        rate = self.samples_per_second[self.recommended] / max(self.samples_per_second.values())
        bound = "max_batch_size" if self.largest == self.max_batch_size else "the largest that fits"
        paragraphs = [
            f"Use a batch size of {self.recommended}: the smallest near the best throughput ({rate:.0%} of it). "
            f"{self.largest} is {bound}. If you change the batch size, the learning rate may need to follow.",
            f"The budget on {self.device} is {core.format_bytes(self.budget_bytes)}, which leaves at least "
            f"{core.format_bytes(self.reserve_bytes)} for others. "
            f"A step takes {core.format_bytes(self.fixed_bytes)}, and "
            f"{core.format_bytes(self.bytes_per_sample)} more for each sample.{self._split()}{self._waste()}",
            self.caveat,
        ]
        return "\n\n".join([*(textwrap.fill(text, 100) for text in paragraphs if text), self._table()])

    def _split(self) -> str:
        names = ("weights", "gradients", "optimizer state")
        sizes = (self.weight_bytes, self.gradient_bytes, self.optimizer_bytes)
        parts = {name: size for name, size in zip(names, sizes) if size is not None}
        if not parts:
            return ""
        listed = ", ".join(f"{name} {core.format_bytes(size)}" for name, size in parts.items())
        rest = self.fixed_bytes - sum(parts.values())
        if rest >= 0:
            return f" The fixed part: {listed}, other {core.format_bytes(rest)}."
        return f" The fixed part: {listed}; {core.format_bytes(-rest)} of these is not held at a large batch's peak."

    def _waste(self) -> str:
        if self.held_bytes < 1.1 * self.predict(self.largest):
            return ""
        return f" With the allocator's waste, a batch of {self.largest} held {core.format_bytes(self.held_bytes)}."

    def _table(self) -> str:
        rows = [f"{'batch':>7}{'peak':>13}{'samples/s':>12}"]
        for size, rate in sorted(self.samples_per_second.items()):
            measured = self.peak_bytes.get(size)
            peak = f"~{core.format_bytes(self.predict(size))}" if measured is None else core.format_bytes(measured)
            marks = ["recommended"] * (size == self.recommended) + ["largest"] * (size == self.largest)
            rows.append(f"{size:>7}{peak:>13}{rate:>12,.1f}  {', '.join(marks)}".rstrip())
        return "\n".join(rows)
