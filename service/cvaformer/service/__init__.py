"""The HTTP service. It imports neither torch nor the training code."""
