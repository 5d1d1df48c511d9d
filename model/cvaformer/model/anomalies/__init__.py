"""Finding values that are far from the forecast made before them."""
