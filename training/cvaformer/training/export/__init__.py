"""Writing what was fitted, and checking that it computes the same."""
