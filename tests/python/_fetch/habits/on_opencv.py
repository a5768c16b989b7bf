"""Datasets that load with OpenCV. Each habit imports it, so that the other habits run without it."""

import os
import random

import numpy as np
import torch
from harness import Files, attempt, describe, habit, loader, past_errors, with_and_without_workers
from PIL import Image

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"


@habit(native="cv2.imread")
def every_format_and_a_check_for_none():
    import cv2

    def make_sample(path):
        image = cv2.imread(path if random.random() < 0.8 else path + ".absent")
        if image is None:
            raise FileNotFoundError(path)
        return image, cv2.imread(path, cv2.IMREAD_UNCHANGED), attempt(cv2.resize, image, (0, 0))

    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # Its warnings tell the time.
    yield from past_errors(loader(Files(make_sample, "mixed"), batch_size=1, collate_fn=describe))


@habit(native="cv2.warpAffine")
def a_mosaic_from_images_that_are_kept():
    import cv2

    kept = []

    def make_sample(path):
        kept.append(cv2.resize(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR), (200, 200)))
        canvas = np.hstack([kept[-1], random.choice(kept)])
        zoom = random.uniform(0.5, 1.5)
        image = cv2.warpAffine(canvas, np.float32([[zoom, 0, -9.3], [0, zoom, 5.1]]), (192, 192), borderValue=114)
        tables = np.random.randint(0, 180, (1, 256, 3), np.uint8)
        cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), tables), cv2.COLOR_HSV2BGR, dst=image)
        kept[-1][:9] = 0
        return torch.from_numpy(np.ascontiguousarray(image.transpose(2, 0, 1)))

    cv2.setNumThreads(0)
    yield from list(with_and_without_workers(Files(make_sample, "large"), collate_fn=torch.stack))


@habit(native="A.Normalize")
def albumentations_with_masks_and_boxes():
    import albumentations as A
    import cv2

    steps = [A.RandomScale(0.4), A.PadIfNeeded(160, 160), A.RandomCrop(160, 160), A.HorizontalFlip(), A.Blur(p=0.3)]
    steps += [A.HueSaturationValue(), A.Normalize(), A.ToTensorV2()]
    transform = A.Compose(steps, A.BboxParams("pascal_voc"), seed=0)

    def make_sample(path):
        image = cv2.imread(path)[..., ::-1] if random.random() < 0.5 else np.asarray(Image.open(path))
        made = transform(image=image, mask=image[..., 0] // 64, bboxes=[[9, 9, 150, 140, 1]])
        return made["image"], made["mask"].long(), describe(made)

    cv2.setNumThreads(0)
    yield from with_and_without_workers(Files(make_sample, "large"))
