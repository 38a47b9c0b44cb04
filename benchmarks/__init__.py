"""Side-by-side timings against plain DGL, stock RecBole and blind walks: `make bench`."""

import hakg  # noqa: F401  (before torch, whose threads it sets up)
