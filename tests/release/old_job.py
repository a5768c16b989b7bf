"""A starved loop for Python 3.6, on the miniature PyTorch of tests/doctor."""

import time

from torch.utils.data import DataLoader


class SlowRows:
    def __len__(self):
        return 40

    def __getitem__(self, index):
        end = time.process_time() + 0.03
        while time.process_time() < end:
            pass
        return index


for _ in DataLoader(SlowRows()):
    time.sleep(0.002)
