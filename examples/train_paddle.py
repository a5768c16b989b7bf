"""Trains a small PaddlePaddle model on a folder of photographs, fed by Stoker with no PyTorch installed."""

from __future__ import annotations

import sys

import paddle
from paddle import nn

import stoker
from stoker import transforms

augment = [transforms.RandomResizedCrop(64), transforms.RandomHorizontalFlip(), transforms.ToFloat()]
loader = stoker.ArrayLoader(sys.argv[1], augment, batch_size=16, shuffle=True)

paddle.seed(0)
model = nn.Sequential(
    nn.Conv2D(3, 16, 8, 8), nn.ReLU(), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(16, len(loader.classes))
)
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
for epoch in range(5):
    total = 0
    for images, labels in loader:
        loss = nn.functional.cross_entropy(model(paddle.to_tensor(images)), paddle.to_tensor(labels))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        total += loss.item()
    print(f"epoch {epoch + 1}: loss {total / len(loader):.4f}")
