"""From a request's JSON to a window, and from the pipeline's result to JSON."""
