"""From a torch network to the files that are served."""
