"""Low-level helpers that know nothing of recommenders."""
