"""What KGCN, KGNN-LS and RippleNet share as adapters."""

from typing import Any

from baselines.bridge import RecBoleRecommender


class SampledGraphRecommender(RecBoleRecommender):
    """Its network samples the graph once, so no triples join a step. The loop's `l2` replaces RecBole's plain norm."""

    def config(self) -> dict[str, Any]:
        return super().config() | {"reg_weight": 0.0}

    def step_triples(self) -> None:
        return None
