"""What is settled before fitting: the recipe, the split and the layout."""
