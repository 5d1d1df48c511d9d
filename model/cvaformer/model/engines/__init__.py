"""Engines run a checkpoint's network on NumPy arrays."""
