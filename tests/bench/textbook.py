"""The baseline: one α, β and γ, fitted to the textbook formulas by least relative error."""

import itertools
import math
from collections.abc import Callable, Sequence

from common import Json

Terms = tuple[float, float, float]  # How often α, β and γ are paid.
SHORT_AND_LONG = {
    "allreduce": ("recursive_doubling", "rabenseifner"),
    "reduce": ("binomial", "rabenseifner"),
    "bcast": ("binomial", "scatter_allgather"),
    "allgather": ("recursive_doubling", "ring"),
    "reduce_scatter": ("recursive_halving", "ring"),
    "alltoall": ("modified_bruck", "pairwise"),
    "gather": ("binomial", "linear"),
    "scatter": ("binomial", "linear"),
    "barrier": ("bruck", "bruck"),
}


def terms(kind: str, algorithm: str, ranks: int, size: int) -> Terms:
    """After Thakur, Rabenseifner and Gropp (2005), without segments."""
    if kind == "pingpong":
        return (1, size, 0)
    levels = math.ceil(math.log2(ranks))
    if kind not in ("allreduce", "reduce", "bcast"):
        is_linear = any(word in algorithm for word in ("linear", "ring", "pairwise", "neighbor"))
        blocks = ranks * levels / 2 if algorithm == "modified_bruck" else ranks - 1
        return (ranks - 1 if is_linear else levels, blocks * size, blocks * size * (kind == "reduce_scatter"))
    share = size * (ranks - 1) / ranks
    reduces = kind != "bcast"
    if algorithm in ("rabenseifner", "scatter_allgather"):
        return (2 * levels, 2 * share, share * reduces)
    if algorithm in ("ring", "segmented_ring"):
        return (2 * (ranks - 1), 2 * share, share)
    if algorithm == "scatter_allgather_ring":
        return (levels + ranks - 1, 2 * share, 0)
    depth = 2 * (math.ceil(math.log2(ranks + 1)) - 1)
    if algorithm == "split_binary_tree":
        return (depth + 1, (depth + 1) * size / 2, 0)
    chains = min(4, ranks - 1)
    steps = {
        "linear": ranks - 1, "basic_linear": ranks - 1, "pipeline": ranks - 1,
        "chain": math.ceil((ranks - 1) / chains) - 1 + chains,
        "binary": depth, "binary_tree": depth, "in_order_binary": depth + 1,
        "knomial": 3 * math.ceil(levels / 2),
    }.get(algorithm, levels)
    sends = 2 * steps if kind == "allreduce" and algorithm != "recursive_doubling" else steps
    return (sends, sends * size, steps * size * reduces)


def dot(left: Sequence[float], right: Sequence[float]) -> float:
    return sum(a * b for a, b in zip(left, right))


def least_squares(rows: list[Terms]) -> list[float]:
    """Non-negative x with row · x nearest to 1, by coordinate descent on the normal equations."""
    columns = list(zip(*rows))
    normal = [[dot(a, b) for b in columns] for a in columns]
    sums = [sum(column) for column in columns]
    x = [0.0, 0.0, 0.0]
    for _, index in itertools.product(range(2000), range(3)):
        if normal[index][index] > 0:
            x[index] = max(0.0, x[index] + (sums[index] - dot(normal[index], x)) / normal[index][index])
    return x


def fit(rows: list[Json]) -> Callable[[Json], float]:
    """A library's default is given the switch between two algorithms that suits it best."""

    def terms_of(row: Json, switch: int) -> Terms:
        algorithm = row.get("algorithm", "")
        if algorithm == "default" and row["kind"] != "pingpong":
            algorithm = SHORT_AND_LONG[row["kind"]][row["bytes"] >= switch]
        return terms(row["kind"], algorithm, row.get("ranks") or 2, row["bytes"])

    def attempt(switch: int) -> tuple[float, int, list[float]]:
        scaled: list[Terms] = []
        for row in rows:
            alpha, beta, gamma = terms_of(row, switch)
            scaled.append((alpha / row["time_us"], beta / row["time_us"], gamma / row["time_us"]))
        x = least_squares(scaled)
        return sum((dot(row, x) - 1) ** 2 for row in scaled), switch, x

    _, best_switch, best = min(attempt(4**power) for power in range(4, 16))
    return lambda row: dot(terms_of(row, best_switch), best)
