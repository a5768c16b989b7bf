"""Two ranks under torchrun, each with no workers, on photographs that take 4 ms to arrive. That wait is simulated."""

import time

import common
import torch
from PIL import Image


class Photos(torch.utils.data.Dataset):
    paths, transform = common.photographs(100_000), common.augmentation()

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        time.sleep(0.004)
        return self.transform(Image.open(self.paths[index]).convert("RGB")), index % 10


torch.distributed.init_process_group("gloo")
dataset = Photos()
common.train(torch.utils.data.DataLoader(dataset, 16, sampler=torch.utils.data.DistributedSampler(dataset)))
torch.distributed.destroy_process_group()
