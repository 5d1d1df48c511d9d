"""The models folder as the service sees it: which versions are loaded and served."""
