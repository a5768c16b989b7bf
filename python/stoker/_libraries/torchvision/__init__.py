"""torchvision's transforms and datasets."""
