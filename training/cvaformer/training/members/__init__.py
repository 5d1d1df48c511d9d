"""One fitter for each kind of member that learns, in a file that is named after the kind."""
