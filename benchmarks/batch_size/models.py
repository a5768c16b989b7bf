"""The two workloads, with inputs small enough for a CPU."""

import torch
import torchvision
from torch import nn


class ResNet18(nn.Module):
    memory_limit = "1GiB"

    def __init__(self):
        super().__init__()
        self.net = torchvision.models.resnet18(num_classes=100)

    def forward(self, size):
        return nn.functional.cross_entropy(self.net(torch.randn(size, 3, 96, 96)), torch.randint(100, (size,)))

    def optimizer(self):
        return torch.optim.SGD(self.parameters(), lr=0.01, momentum=0.9)


class Transformer(nn.Module):
    memory_limit = "512MiB"

    def __init__(self, words=2000, width=128, length=64):
        super().__init__()
        self.words, self.length = words, length
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        self.net = nn.Sequential(nn.Embedding(words, width), nn.TransformerEncoder(layer, 3), nn.Linear(width, words))

    def forward(self, size):
        tokens = torch.randint(self.words, (size, self.length))
        return nn.functional.cross_entropy(self.net(tokens).flatten(0, 1), tokens.flatten())

    def optimizer(self):
        return torch.optim.AdamW(self.parameters())


MODELS = {"resnet18": ResNet18, "transformer": Transformer}


def make_step(model, optimizer):
    def step(size):
        optimizer.zero_grad()
        model(size).backward()
        optimizer.step()

    return step
