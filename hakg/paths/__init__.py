"""Path sampling and subgraph assembly."""
