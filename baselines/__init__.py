"""One file per method. Every Recommender saved here joins every comparison."""
