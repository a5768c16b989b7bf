"""NumPy files with no workers, on storage that takes 5 ms for each file. That wait is simulated."""

import time

import common
import numpy as np
import torch


class Arrays(torch.utils.data.Dataset):
    paths = sorted((common.DATA / "arrays").iterdir())

    def __len__(self):
        return 200_000

    def __getitem__(self, index):
        time.sleep(0.005)
        array = np.load(self.paths[index % len(self.paths)])
        return (array - array.mean()) / array.std(), index % 10


common.train(torch.utils.data.DataLoader(Arrays(), 32, shuffle=True))
