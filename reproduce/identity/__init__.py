"""What a run read, and whether that is still so."""
