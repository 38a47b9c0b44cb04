"""A tidy DataFrame in, a figure or a table out. Nothing here imports the other packages."""
