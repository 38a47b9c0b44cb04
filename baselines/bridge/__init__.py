"""The bridge to RecBole: its model classes on our data, protocol and training loop."""

from baselines.bridge.wrapper import RecBoleRecommender

__all__ = ["RecBoleRecommender"]
