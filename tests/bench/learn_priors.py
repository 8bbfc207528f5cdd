#!/usr/bin/env python3
"""Learns how much each sign counts, from all clusters of the wide board together, and writes models/learned_priors.hpp.

It prints the figures of weights that were learnt with each cluster left out in turn. Build again afterwards."""

import csv
import json
import re
import runpy
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from common import ROOT, Json, parser, percent, print_header, print_row

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]
TABLE = ROOT / "models" / "learned_priors.hpp"
# Which clusters are at hand moves the coverage by more than a point, so 90% counts as met within one.
COVERAGE = 0.89


@dataclass
class Points:
    """The timings that no fit saw. Clusters weigh the same, and so do a cluster's splits."""
    rows: list[Json]

    def __getitem__(self, key: str) -> Numbers:
        return np.array([row[key] for row in self.rows], dtype=float)

    def of_cluster(self, name: str) -> Mask:
        return np.array([row["cluster"] == name for row in self.rows])

    def weights(self, chosen: Mask) -> Numbers:
        splits = Counter(cluster for cluster, _ in {(row["cluster"], row["split"]) for row, is_in in zip(self.rows, chosen) if is_in})
        shares: Numbers = np.array([is_in / row["points"] / max(1, splits[row["cluster"]]) for row, is_in in zip(self.rows, chosen)])
        return shares / float(shares.sum())


def gather(build: Path, board: Path, work: Path) -> Points:
    divide = runpy.run_path(str(board.parent / "score"))["divide"]

    def signs_of(number: int, split: Json) -> list[Json]:
        files = [work / f"{number}{part}.csv" for part in ("", "-judged")]
        for path, rows in zip(files, divide(split, board.parent)):
            with path.open("w", newline="") as file:
                writer = csv.DictWriter(file, rows[0].keys())
                writer.writeheader()
                writer.writerows(rows)
        machine = work / f"{number}.json"
        if not machine.exists():
            more = [board.parent / split["with"]] if "with" in split else []
            subprocess.run([build / "collcast", "fit", files[0], *more, *split.get("options", []), "-o", machine], capture_output=True, check=True)
        lines = subprocess.check_output([build / "collcast-signs", machine, files[1]]).splitlines()
        label = {"cluster": split["cluster"], "split": number, "points": len(lines), "between": "fit" not in split or split.get("between", False)}
        return [{**json.loads(line), **label} for line in lines]

    splits = json.loads(board.read_text())
    with ThreadPoolExecutor(2) as pool:
        return Points([row for rows in pool.map(signs_of, range(len(splits)), splits) for row in rows])


def quantile_weights(signs: Numbers, targets: Numbers, shares: Numbers, level: float) -> Numbers:
    """Quantile regression by reweighted least squares. A sign that would count against its meaning counts for nothing."""
    is_used = np.ones(signs.shape[1], dtype=bool)
    while True:
        used, found = signs[:, is_used], np.zeros(int(is_used.sum()))
        for _ in range(25):
            misses = targets - used @ found
            pull = used.T * (shares * np.where(misses > 0, level, 1 - level) / np.maximum(np.abs(misses), 0.01))
            found = np.linalg.solve(pull @ used + 1e-4 * np.eye(len(found)), pull @ targets)
        weights = np.zeros(signs.shape[1])
        weights[is_used] = found
        if weights.min() >= 0:
            return weights
        is_used[weights.argmin()] = False


class Learner:
    def __init__(self, points: Points) -> None:
        self.points = points
        self.columns = {key: points[key] for key in ("residual", "leanings", "below", "above", "given_below", "given_above")}
        self.clusters = {name: points.of_cluster(name) for name in sorted({row["cluster"] for row in points.rows})}
        self.shares = points.weights(np.ones(len(points.rows), dtype=bool))

    def learn(self, shares: Numbers, tail: float) -> list[Numbers]:
        shift = quantile_weights(self.columns["leanings"], self.columns["residual"], shares, 0.5)
        rest = self.columns["residual"] - self.columns["leanings"] @ shift
        return [shift, *(quantile_weights(self.columns[side], sign * rest - self.columns[f"given_{side}"], shares, 1 - tail) for side, sign in (("below", -1), ("above", 1)))]

    def left_out(self, tail: float) -> Numbers:
        """Each point's residual, and the reach below and above it, by the weights that the other clusters teach."""
        result = np.zeros((3, len(self.shares)))
        for is_in in self.clusters.values():
            shift, below, above = self.learn(self.shares * ~is_in, tail)
            result[:, is_in] = np.array([self.columns["residual"] - self.columns["leanings"] @ shift, self.columns["given_below"] + self.columns["below"] @ below,
                                         self.columns["given_above"] + self.columns["above"] @ above])[:, is_in]
        return result

    def figures(self, outcome: Numbers, chosen: Mask) -> tuple[float, float, float]:
        shares = self.points.weights(chosen)
        rest, below, above = outcome

        def middle(values: Numbers) -> float:
            order = np.argsort(values)
            return float(values[order][np.searchsorted(np.cumsum(shares[order]), 0.5)])

        return middle(np.abs(np.expm1(-rest))), float(shares @ ((rest >= -below) & (rest <= above))), float(np.exp(middle(below + above)))


def write_table(shift: Numbers, below: Numbers, above: Numbers) -> None:
    rows = iter([f"{weight:.2f}" for weight in shift] + [f"{low:.2f}, {high:.2f}" for low, high in zip(below, above)])
    TABLE.write_text(re.sub(r'(\{"\w+", )[^}]*', lambda row: row[1] + next(rows), TABLE.read_text()))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--work", type=Path, help="keep the fitted machines here, and use those that are there")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        learner = Learner(gather(options.build, options.shared / "scoreboard" / "wide.json", options.work or Path(scratch)))
    everything = learner.shares > 0
    # Weights fit the clusters that taught them best, so the tails are narrowed until the others are covered.
    for tail in np.linspace(0.05, 0.02, 7):
        outcome = learner.left_out(tail)
        if learner.figures(outcome, everything)[1] >= COVERAGE:
            break
    between = learner.points["between"] > 0
    print_header("With each cluster left out of the learning in turn.", ["Timings", "Median error", "Inside the interval", "Median width"])
    for name, chosen in {**learner.clusters, "Larger jobs": ~between, "Between timings": between, "All": everything}.items():
        error, coverage, width = learner.figures(outcome, chosen)
        print_row(name, percent(error), percent(coverage), f"{width:.2f}×")
    write_table(*learner.learn(learner.shares, tail))


if __name__ == "__main__":
    main()
