"""A Paddle script with no word of Stoker, for an environment that has no PyTorch."""

import importlib.util
import random
import sys

import numpy as np
import paddle
from paddle import nn
from paddle.vision import datasets, transforms

assert importlib.util.find_spec("torch") is None
for seed in (paddle.seed, random.seed, np.random.seed):
    seed(0)
steps = [transforms.Resize(128), transforms.CenterCrop(112), transforms.Transpose(), transforms.Normalize(127.5, 127.5)]
dataset = datasets.DatasetFolder(sys.argv[1], transform=transforms.Compose(steps))
loader = paddle.io.DataLoader(dataset, batch_size=16, shuffle=True, num_workers=2)
model = nn.Sequential(nn.Conv2D(3, 8, 8, 8), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(8, len(dataset.classes)))
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
for epoch in range(2):
    for images, labels in loader:
        loss = nn.functional.cross_entropy(model(images.astype("float32")), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
    print(f"epoch {epoch + 1}: loss {loss.item()}")
