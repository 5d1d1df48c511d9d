"""What a new version records of its origin, and whether it is promoted."""
