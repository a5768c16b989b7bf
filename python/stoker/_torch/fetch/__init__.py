"""Stoker's work inside torch's own fetcher."""
