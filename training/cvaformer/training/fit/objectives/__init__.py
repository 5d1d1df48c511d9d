"""What each network minimises, and how it is judged."""
