"""PaddlePaddle's DataLoader under `stoker run --fix`. Nothing here needs PyTorch."""
