"""From bytes or a DataFrame to a sheet of named columns."""
