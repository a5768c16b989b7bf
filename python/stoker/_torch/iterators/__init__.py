"""The iterators of `stoker.DataLoader`."""
