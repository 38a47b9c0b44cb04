"""One module for each family of figures and tables: the runs that it needs, and their reduction to a table."""
