#!/usr/bin/env python3
"""What an engineer gets without collcast, on the scoreboard's splits: a line through the timings, and the textbook."""

import bisect
import json
import math
import runpy
from collections import defaultdict
from collections.abc import Callable

import textbook
from common import Json, parser, percent, print_header, print_row

Forecaster = Callable[[Json], float]


def along_line(points: dict[float, float], position: float) -> float:
    """Through the two points around the position, or the two nearest if it lies outside."""
    places = sorted(points)
    if len(places) == 1:
        return points[places[0]]
    above = min(max(bisect.bisect(places, position), 1), len(places) - 1)
    low, high = places[above - 1], places[above]
    return points[low] + (points[high] - points[low]) * (position - low) / (high - low)


def interpolation(rows: list[Json]) -> Forecaster:
    """Straight lines on logarithmic axes: first along the size, then along the ranks."""
    curves: dict[str, dict[int, dict[float, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        curves[row["algorithm"]][row["ranks"]][math.log1p(row["bytes"])] = math.log(row["time_us"])

    def forecast(row: Json) -> float:
        by_ranks = {math.log(ranks): along_line(curve, math.log1p(row["bytes"]))
                    for ranks, curve in curves[row["algorithm"]].items()}
        return math.exp(along_line(by_ranks, math.log(row["ranks"])))

    return forecast


def typed(row: dict[str, str]) -> Json:
    return {"kind": row["collective"], "algorithm": row["algorithm"], "ranks": int(row["ranks"]),
            "bytes": int(row["bytes"] or 0), "time_us": float(row["time_us"])}


def main() -> None:
    folder = parser(__doc__).parse_args().shared / "scoreboard"
    judge = runpy.run_path(str(folder / "score"))
    methods: dict[str, Callable[[list[Json]], Forecaster]] = {"Interpolation": interpolation, "Textbook": textbook.fit}
    print_header("Median errors on real hardware, with each cluster weighing the same.",
                 ["", "All", "Larger jobs", "Between measured points"])
    for title, method in methods.items():
        scores = []
        for split in json.loads((folder / "wide.json").read_text()):
            fitted, judged = ([typed(row) for row in rows] for rows in judge["divide"](split, folder))
            forecast = method(fitted)
            scores.append(judge["Score"](split["name"], "fit" not in split or split.get("between", False),
                                         [abs(forecast(row) / row["time_us"] - 1) for row in judged], cluster=split["cluster"]))
        groups = (scores, [each for each in scores if not each.between], [each for each in scores if each.between])
        print_row(title, *(percent(judge["quantile"](group, "errors", 0.5)) for group in groups))


if __name__ == "__main__":
    main()
