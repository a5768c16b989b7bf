"""A `webdataset` stream of tar shards, prepared by Accelerate."""

import accelerate
import common
import torch
import webdataset

shards = sorted(str(path) for path in (common.DATA / "shards").iterdir()) * 200
dataset = webdataset.WebDataset(shards, shardshuffle=False).decode("pil").to_tuple("jpg", "cls")
dataset = dataset.map_tuple(common.augmentation(), int)
torch.set_num_threads(1)
accelerator = accelerate.Accelerator()
loader = accelerator.prepare(torch.utils.data.DataLoader(dataset, 32, num_workers=1))
common.train(loader, backward=accelerator.backward)
