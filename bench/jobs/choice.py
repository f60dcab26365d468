"""What to measure. Each variable lists some of its choices, and by default all are taken."""

import os
from collections.abc import Sequence

JOBS = (
    "q6", "ndvi", "composite", "softmax", "pooling", "layer_norm", "gelu", "adam", "confusion",
    "sigma_clip", "haversine", "black_scholes",
)  # fmt: skip
PEERS = ("NumPy", "numexpr", "Numba", "JAX", "torch.compile")
OVERHEADS = "overheads"


def chosen(variable: str, choices: Sequence[str]) -> list[str]:
    words = os.environ.get(variable, "").lower().split()
    if unknown := set(words) - {choice.lower() for choice in choices}:
        raise SystemExit(f"{variable} has no {', '.join(unknown)}; it has {', '.join(choices)}")
    return [choice for choice in choices if not words or choice.lower() in words]


def chosen_jobs() -> list[str]:
    return [name for name in chosen("BENCH_JOBS", (*JOBS, OVERHEADS)) if name != OVERHEADS]


def wants_overheads() -> bool:
    return OVERHEADS in chosen("BENCH_JOBS", (*JOBS, OVERHEADS))


def chosen_peers() -> list[str]:
    """NumPy always takes part, since its answers are the ones to match."""
    return [peer for peer in PEERS if peer in ("NumPy", *chosen("BENCH_PEERS", PEERS))]


def chosen_sizes() -> list[str]:
    return chosen("BENCH_SIZES", ("small", "large"))


def chosen_threads() -> list[str]:
    return chosen("BENCH_THREADS", ("one", "all"))
