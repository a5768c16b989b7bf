"""Real packages' own data code, as PyPI has it."""

from __future__ import annotations

import argparse
import json
import os
import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from torchvision import datasets

from data import boxes_of, photographs, scenes, shards

os.environ.update(
    HF_HUB_OFFLINE="1", WANDB_MODE="disabled", LIGHTLY_DID_VERSION_CHECK="True", NO_ALBUMENTATIONS_UPDATE="1"
)


def timm(folder: Path, count: int, options: dict[str, Any]) -> Any:
    """As its `train.py` makes it, without the prefetcher that needs a GPU."""
    from timm.data import create_dataset, create_loader

    dataset = create_dataset("", str(folder / "photos"), is_training=True)
    dataset.reader.samples = photographs(folder, count)
    loader = create_loader(
        dataset, (3, 224, 224), 64, is_training=True, interpolation="random", device=torch.device("cpu"), **options
    )
    return loader.loader


def open_clip(folder: Path, count: int, options: dict[str, Any]) -> Any:
    import open_clip
    from open_clip.model_traits import CLIP_TRAITS
    from open_clip_train import data

    settings = argparse.Namespace(
        train_data="::".join(shards(folder, count)),
        train_num_samples=count,
        train_data_upsampling_factors=None,
        batch_size=64,
        workers=options["num_workers"],
        world_size=1,
        seed=0,
    )
    transform = open_clip.image_transform(224, True)
    loader = data.get_wds_dataset(
        settings, transform, True, tokenizer=open_clip.tokenize, model_traits=CLIP_TRAITS
    ).dataloader
    # Its shuffle is seeded by the clock, so that not even two stock runs could be compared.
    for stage in loader.pipeline[0].dataset.pipeline:
        if "bufsize" in getattr(stage, "kw", ()):
            stage.kw["rng"] = random.Random(0)
    return loader


def _lightly(folder: Path, count: int, options: dict[str, Any], transform: Any) -> Any:
    from lightly.data import LightlyDataset

    photos = datasets.ImageFolder(folder / "photos")
    photos.samples = photos.imgs = photographs(folder, count)
    return DataLoader(LightlyDataset.from_torch_dataset(photos, transform), 16, shuffle=True, **options)


def lightly_simclr(*arguments: Any) -> Any:
    from lightly.transforms import SimCLRTransform

    return _lightly(*arguments, SimCLRTransform())


def lightly_dino(*arguments: Any) -> Any:
    from lightly.transforms import DINOTransform

    return _lightly(*arguments, DINOTransform())


def rfdetr(folder: Path, count: int, options: dict[str, Any]) -> Any:
    from rfdetr.datasets.coco import CocoDetection, make_coco_transforms
    from rfdetr.utilities.tensors import collate_fn

    images, notes = [], []
    for number, scene in enumerate(scenes(folder, count)):
        images.append({"id": number, "file_name": scene.name, "width": 640, "height": 480})
        for left, top, right, bottom in boxes_of(scene):
            box = [left, top, right - left, bottom - top]
            notes.append(
                {
                    "id": len(notes),
                    "image_id": number,
                    "category_id": 1,
                    "bbox": box,
                    "area": box[2] * box[3],
                    "iscrowd": 0,
                }
            )
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"images": images, "annotations": notes, "categories": [{"id": 1, "name": "thing"}]}, file)
        file.flush()
        dataset = CocoDetection(folder / "scenes", file.name, make_coco_transforms("train", 560, multi_scale=True))
    return DataLoader(dataset, 4, shuffle=True, collate_fn=collate_fn, **options)


def transformers(folder: Path, count: int, options: dict[str, Any]) -> Any:
    """On made-up text that was tokenised ahead, as its examples do."""
    import datasets
    import tokenizers
    from transformers import DataCollatorForLanguageModeling, PreTrainedTokenizerFast

    words = tokenizers.models.WordLevel({str(number): number for number in range(8000)}, unk_token="0")
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(words), pad_token="1", mask_token="2")
    draws = np.random.default_rng(0)
    rows = {"input_ids": [draws.integers(3, 8000, draws.integers(64, 256)) for _ in range(count)]}
    collate = DataCollatorForLanguageModeling(tokenizer)
    return DataLoader(datasets.Dataset.from_dict(rows), 32, shuffle=True, collate_fn=collate, **options)


def torchio(folder: Path, count: int, options: dict[str, Any]) -> Any:
    """Made-up volumes, each with a mask."""
    import torchio as tio

    subjects = []
    for number in range(8):
        scan, mask = (folder / f"{kind}{number}.nii.gz" for kind in ("scan", "mask"))
        if not mask.exists():
            volume = torch.rand(1, 96, 96, 64, generator=torch.Generator().manual_seed(number))
            tio.ScalarImage(tensor=volume).save(scan)
            tio.LabelMap(tensor=(volume > 0.9).byte()).save(mask)
        subjects.append(tio.Subject(scan=tio.ScalarImage(scan), mask=tio.LabelMap(mask)))
    transform = tio.Compose([tio.ZNormalization(), tio.RandomFlip(), tio.CropOrPad(64)])
    return tio.SubjectsLoader(
        tio.SubjectsDataset(subjects * (count // 8), transform), batch_size=4, shuffle=True, **options
    )


def pytorch_forecasting(folder: Path, count: int, options: dict[str, Any]) -> Any:
    """Windows of its own made-up series."""
    from pytorch_forecasting import TimeSeriesDataSet
    from pytorch_forecasting.data.examples import generate_ar_data

    series = generate_ar_data(n_series=count // 128, timesteps=128 + 79, seed=0)
    windows = TimeSeriesDataSet(
        series,
        "time_idx",
        "value",
        ["series"],
        max_encoder_length=60,
        max_prediction_length=20,
        time_varying_unknown_reals=["value"],
    )
    assert len(windows) == count
    return windows.to_dataloader(batch_size=64, **options)
