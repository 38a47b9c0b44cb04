"""HAKG: its layers, its network and its Recommender."""
