"""Measures a loader under other settings, for `stoker.tune` and `stoker try`. Importing it needs no framework."""
