"""Training scripts with no workers, and no word of Stoker: jobs.py NAME FOLDER.

Each runs an epoch for every line on standard input, and answers with its seconds and a checksum of its order. The model
is a sleep, as a step on a GPU is to the host.
"""

from __future__ import annotations

import os
import sys
import time
import warnings
import wave
import zlib
from pathlib import Path

import numpy as np

ANSWERS = os.fdopen(os.dup(1), "w", buffering=1)


class Epochs:
    def __init__(self) -> None:
        print(file=ANSWERS)

    def begin(self) -> None:
        if not sys.stdin.readline():
            sys.exit()
        self._began, self._order = time.perf_counter(), 0

    def step(self, indices, seconds: float) -> None:
        self._order = zlib.crc32(np.asarray(indices, np.int64), self._order)
        time.sleep(seconds)

    def end(self) -> None:
        print(time.perf_counter() - self._began, self._order, file=ANSWERS)


class Files:
    def __init__(self, folder: Path, pattern: str, count: int, load) -> None:
        self.paths, self.count, self.load = sorted(folder.glob(pattern)), count, load

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int):
        return self.load(self.paths[index % len(self.paths)]), index


def train(loader, step_seconds: float) -> None:
    epochs = Epochs()
    while True:
        epochs.begin()
        for _, indices in loader:
            epochs.step(indices.numpy(), step_seconds)
        epochs.end()


def torch_loader(dataset, batch_size: int):
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    return torch.utils.data.DataLoader(dataset, batch_size, shuffle=True)


def slow_reads(folder: Path) -> None:
    train(torch_loader(Files(folder / "late-storage", "*.npy", 600, np.load), 4), 0.02)


def audio(folder: Path) -> None:
    import torch

    window, bands = torch.hann_window(400), torch.rand(80, 201)

    def load(path):
        with wave.open(str(path)) as file:
            clip = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)
        speed = np.random.uniform(0.9, 1.1)
        clip = np.interp(np.arange(128_000) * speed, np.arange(len(clip)), clip).astype(np.float32)
        power = torch.stft(torch.from_numpy(clip), 400, 160, window=window, return_complex=True).abs().square()
        return (bands @ power).log()

    train(torch_loader(Files(folder, "*.wav", 2400, load), 16), 0.015)


def numpy_files(folder: Path) -> None:
    def load(path):
        with np.load(path) as file:
            volume = file["volume"]
        x, y, z = np.random.randint(0, 17, 3)
        part = volume[x : x + 48, y : y + 48, z : z + 48].astype(np.float32)
        return (part - part.mean()) / part.std()

    train(torch_loader(Files(folder, "*.npz", 1600, load), 8), 0.01)


def text(folder: Path) -> None:
    import torch
    import transformers

    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), pad_token="<pad>")
    pad = transformers.DataCollatorWithPadding(tokenizer)

    class Documents(Files):
        def __getitem__(self, index):
            document, _ = super().__getitem__(index)
            return {"input_ids": tokenizer(document, truncation=True, max_length=512)["input_ids"], "labels": index}

    class Model(torch.nn.Linear):
        def forward(self, input_ids, attention_mask, labels):
            epochs.step(labels.numpy(), 0.015)
            return {"loss": self.weight.sum()}

    class Turns(transformers.TrainerCallback):
        def on_epoch_begin(self, *_, **__):
            epochs.begin()

        def on_epoch_end(self, *_, **__):
            epochs.end()

    torch.set_num_threads(1)
    quiet = {"report_to": [], "save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True}
    arguments = transformers.TrainingArguments(
        str(folder / "out"), num_train_epochs=999, per_device_train_batch_size=16, use_cpu=True, **quiet
    )
    documents = Documents(folder, "*.txt", 960, Path.read_text)
    trainer = transformers.Trainer(Model(1, 1), arguments, pad, documents, callbacks=[Turns()])
    epochs = Epochs()
    trainer.train()


def paddle_images(folder: Path) -> None:
    import paddle
    from paddle.vision import transforms as T
    from PIL import Image

    steps = [T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.Transpose(), T.Normalize([127.5] * 3, [64.0] * 3)]
    transform = T.Compose(steps)

    class Photos(Files, paddle.io.Dataset):
        pass

    np.random.seed(0)
    photos = Photos(folder, "*.jpg", 1280, lambda path: transform(Image.open(path).convert("RGB")))
    train(paddle.io.DataLoader(photos, batch_size=16, shuffle=True), 0.015)


if __name__ == "__main__":
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]](Path(sys.argv[2]))
