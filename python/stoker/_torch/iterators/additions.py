"""What Stoker's iterators need of a loader, beyond what torch's own has."""

from __future__ import annotations

from typing import NamedTuple

from stoker._torch.device.batch_format import BatchFormat
from stoker._torch.resuming.progress import Progress
from stoker._torch.stats import Meter


class Additions(NamedTuple):
    """Only `stoker.DataLoader` has the arguments that set the last two."""

    meter: Meter
    progress: Progress
    batch_format: BatchFormat = BatchFormat()
    skips_bad_files: bool = False
