"""Torch operations and compiled kernels that several models share."""
