"""What to measure. Each variable lists some of its choices, and by default all are taken."""

from measure import chosen

JOBS = (
    "q6", "ndvi", "composite", "softmax", "pooling", "layer_norm", "gelu", "adam", "confusion",
    "sigma_clip", "haversine", "black_scholes",
)  # fmt: skip
PEERS = ("NumPy", "numexpr", "Numba", "JAX", "torch.compile")
OVERHEADS = "overheads"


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
