"""The shared training loop, and the base classes of the models that use it."""
