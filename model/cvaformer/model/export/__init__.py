"""From a torch network to the graphs that are served."""
