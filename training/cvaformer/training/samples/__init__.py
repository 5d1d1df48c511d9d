"""From a table's windows to the batches that a network trains on."""
