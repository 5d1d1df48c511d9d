"""Sharing the engines and the memory between callers."""
