"""A hand-written dataset with no workers, and a validation pass before training."""

import common
import torch
from PIL import Image


class Photos(torch.utils.data.Dataset):
    def __init__(self, count):
        self.paths, self.transform = common.photographs(count), common.augmentation()

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB")), index % 10


torch.set_num_threads(1)
loaders = [torch.utils.data.DataLoader(Photos(count), 32, shuffle=count > 64) for count in (64, 50_000)]
print("before training:", sum(images.mean() for images, _ in loaders[0]))
common.train(loaders[1])
