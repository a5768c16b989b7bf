"""The extension module, which needs only NumPy."""
