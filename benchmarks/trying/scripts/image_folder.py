"""The textbook case, with too many workers."""

import common
from torch.utils.data import DataLoader, RandomSampler
from torchvision import datasets

dataset = datasets.ImageFolder(common.DATA / "photos", common.augmentation())
common.train(DataLoader(dataset, 32, sampler=RandomSampler(dataset, num_samples=100_000), num_workers=8))
