"""timm's own loader, a subclass that starts its workers while it is being made."""

import common
import torch
from timm.data import create_dataset, create_loader

dataset = create_dataset("", str(common.DATA / "photos"), is_training=True)
dataset.reader.samples = [(str(path), 0) for path in common.photographs(50_000)]
options = {"use_multi_epochs_loader": True, "use_prefetcher": False, "device": torch.device("cpu")}
common.train(create_loader(dataset, (3, 224, 224), 32, is_training=True, num_workers=1, **options))
