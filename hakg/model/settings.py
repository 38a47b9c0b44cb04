"""HAKG's settings. The defaults are the paper's."""

from typing import Literal

from pydantic import Field, PositiveInt

from hakg.training.settings import TrainingSettings


class HAKGSettings(TrainingSettings):
    entity_size: int = Field(128, ge=1, le=4096, title="Entity embedding size")
    type_size: int = Field(32, ge=1, le=4096, title="Type embedding size")
    relation_size: int = Field(32, ge=1, le=4096)
    attention_size: int = Field(128, ge=1, le=4096)
    heads: int = Field(5, ge=1, le=256, title="Attention heads, m")
    layers: int = Field(2, ge=1, le=16, title="Propagation layers, L")
    paths: int = Field(15, ge=1, le=1000, title="Sampled paths, K")
    path_length: int = Field(6, ge=2, le=12)
    mlp: tuple[PositiveInt, ...] = (128, 64, 32)
    update: Literal["gated", "plain"] = "gated"
    ends: Literal["embeddings", "propagated"] = "embeddings"  # the user and item inputs of Eq. 9
    engine: Literal["fused", "dgl"] = "fused"  # the same model and weights, run two ways

    types: bool = True
    relations: bool = True
    self_attention: bool = True
    pooling: Literal["mean", "max", "attention"] = "mean"
    subgraph: bool = True
    dot_product: bool = False  # ours, not the paper's: add the user's and item's dot product to the MLP's output

    batch_size: int = Field(256, ge=1)
    l2: float = Field(1e-5, ge=0)
