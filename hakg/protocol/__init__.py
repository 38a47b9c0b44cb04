"""The evaluation protocol, the same for every model."""
