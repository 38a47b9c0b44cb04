"""One reader for each layout of folder."""
