"""The extension module, and the arrays that it reads and writes. They need only NumPy."""
