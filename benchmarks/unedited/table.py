"""The manual's table of real packages."""

from __future__ import annotations

# Each recipe's package, and what of it runs.
PACKAGES = {
    "classification.hugging_face": ("Hugging Face `datasets`", "its image column, with torchvision's transforms"),
    "classification.web_dataset": ("`webdataset`", "its pipeline over tars, with torchvision's transforms"),
    "packages.timm": ("timm", "its loader and default training recipe"),
    "packages.open_clip": ("open_clip", "its loader over tars"),
    "packages.lightly_simclr": ("lightly", "SimCLR's two views"),
    "packages.lightly_dino": ("lightly", "DINO's eight views"),
    "packages.rfdetr": ("rfdetr", "its COCO dataset and padding collate"),
    "arrays.albumentations": ("albumentations", "classification at 224"),
    "arrays.albumentations_masks": ("albumentations", "segmentation at 512, with PNG masks"),
    "arrays.ultralytics": ("Ultralytics", "its YOLO dataset and loader, with mosaics"),
    "arrays.mmsegmentation": ("mmsegmentation", "its pipeline for Pascal VOC"),
    "arrays.paddleseg": ("PaddleSeg", "its transforms for Pascal VOC, in Paddle's loader"),
    "arrays.paddle_vision": ("`paddle.vision`", "its folder dataset and transforms, on Pillow"),
    "packages.transformers": ("transformers", "its collator for masked language models"),
    "packages.torchio": ("TorchIO", "its dataset and transforms for NIfTI volumes"),
    "packages.pytorch_forecasting": ("PyTorch Forecasting", "its loader of time series"),
}


def lines(results: dict[str, list[dict]]) -> list[str]:
    rows = [
        "| Package | What runs | Stock, samples/s | `--fix`, × stock (range) | Same bytes |",
        "|---|---|--:|--:|---|",
    ]
    for recipe, (package, what) in PACKAGES.items():
        if recipe in results:
            stock, fixed = results[recipe][:2]
            ratio = "{:.2f} ({:.2f} to {:.2f})".format(*fixed["times_stock"])
            same = "yes" if fixed["same"] else "no"
            rows.append(f"| {package} | {what} | {stock['images_per_second']:,} | {ratio} | {same} |")
    return rows
