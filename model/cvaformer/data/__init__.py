"""Tables, time axes and windows. Nothing here imports torch."""
