"""The bridge to RecBole: its model classes on our data, protocol and training loop."""

from baselines.bridge.recommender import RecBoleRecommender

__all__ = ["RecBoleRecommender"]
