"""PyTorch's loaders: `stoker.DataLoader`, `install()`, and what `--fix` does inside any other."""
