"""The networks: plain torch modules with one contract."""
