"""Image classification on a folder of JPEG photographs."""

import queue
import threading
import time

import common
import torch
from torchvision import datasets, transforms


class Cached(torch.utils.data.Dataset):
    """Keeps each sample once it has been decoded."""

    def __init__(self, dataset):
        self.dataset = dataset
        self.samples = {}

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        if index not in self.samples:
            self.samples[index] = self.dataset[index]
        return self.samples[index]


def prefetched(loader):
    """Loads on a second thread, as prefetch_generator does."""
    ready = queue.Queue(4)

    def fill():
        for batch in common.endless(loader):
            ready.put(batch)

    threading.Thread(target=fill, daemon=True).start()
    while True:
        yield ready.get()


def main():
    parser = common.parser()
    parser.add_argument("--repeat", type=int, default=40, help="passes over the photographs in an epoch")
    parser.add_argument("--spin", action="store_true", help="synchronise as CUDA does, holding a core")
    parser.add_argument("--queue-ahead", action="store_true", help="wait for a step only when the next is queued")
    parser.add_argument("--cache", action="store_true")
    parser.add_argument("--prefetch-thread", action="store_true")
    parser.add_argument("--validate", action="store_true", help="once, for two seconds, with little GPU work")
    parser.add_argument("--checkpoint", action="store_true", help="once, for two seconds")
    parser.add_argument("--on-cpu", action="store_true", help="train a real model on the CPU")
    options = parser.parse_args()

    recipe = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    photos = datasets.ImageFolder(options.folder / "photos", transforms.Compose(recipe))
    dataset = torch.utils.data.ConcatDataset([photos] * options.repeat)
    loader = common.make_loader(Cached(dataset) if options.cache else dataset, options, batch_size=16, shuffle=True)
    if options.on_cpu:
        train_on_cpu(loader, len(photos.classes), options)
        return

    gpu = common.open_gpu()
    pause_at = [time.monotonic() + 4]

    def step(_batch):
        if options.queue_ahead:
            gpu.synchronize()
            gpu.launch(options.step_ms / 1000)
        else:
            common.run_on_gpu(gpu, options.step_ms, options.spin)
        if pause_at and time.monotonic() > pause_at[0]:
            pause(pause_at.pop() + 2)

    def pause(until):
        if options.validate:
            for _ in common.endless(torch.utils.data.DataLoader(photos, batch_size=16, num_workers=2)):
                common.run_on_gpu(gpu, 15)
                if time.monotonic() > until:
                    break
        while options.checkpoint and time.monotonic() < until:
            torch.save(torch.zeros(16 << 20), options.folder / "checkpoint.pt")

    common.train(prefetched(loader) if options.prefetch_thread else loader, step, options)


def train_on_cpu(loader, classes, options):
    layers = [torch.nn.Conv2d(3, 32, 3, 2), torch.nn.ReLU(), torch.nn.Conv2d(32, 64, 3), torch.nn.ReLU()]
    model = torch.nn.Sequential(
        *layers, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(64, classes)
    )
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def step(batch):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(batch[0]), batch[1]).backward()
        optimizer.step()

    common.train(loader, step, options)


if __name__ == "__main__":
    main()
