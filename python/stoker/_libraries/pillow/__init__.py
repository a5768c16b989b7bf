"""Pillow's calls."""
