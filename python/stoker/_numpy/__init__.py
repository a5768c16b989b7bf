"""The engine without PyTorch."""
