"""What every stage reads: a sheet of cells, and the words and numerals in them."""
