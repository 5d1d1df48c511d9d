"""Versions on the disk: their manifest, their files and the folder that holds them."""
