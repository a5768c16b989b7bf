from .dataloader import DataLoader, IterableDataset

__all__ = ["DataLoader", "IterableDataset"]
