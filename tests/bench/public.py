#!/usr/bin/env python3
"""Forecasts of public clusters: fitted on the smaller jobs, judged on the larger."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import textbook
from common import (Collcast, Json, error_of, median, parser, percent, print_header, print_row,
                    quantile, verdict, write_measurements)

Test = Callable[[Json], bool]
# The shapes that Fugaku's jobs were given, and the two sockets of the other nodes, are in SOURCES.md.
FUGAKU = ("--torus", "2x2x2,4x4x4,8x8x8")  # Larger jobs grow it evenly.
FUGAKU_LOGICAL = ("--torus", "2x2x2,4x4x4,8x8x8,64x64,32x256")
ARCHER2 = ("--sockets", "2", "--cores-per-socket", "64", "--cores", "intra_ccx=4,intra_numa=16")
ORFEO_THIN = ("--sockets", "2", "--cores-per-socket", "12")


@dataclass
class Split:
    name: str
    folder: str
    collective: str
    fitted: Test
    judged: Test
    options: tuple[str, ...] = ()
    target: tuple[float, float] | None = None  # Median and 90th percentile.
    pooled: bool = True


def ranks(*counts: int, per_node: int | None = None) -> Test:
    return lambda row: row["ranks"] in counts and per_node in (None, row["ranks_per_node"])


def up_to(count: int) -> Test:
    return lambda row: bool(row["ranks"] <= count)


def above(count: int) -> Test:
    return lambda row: bool(row["ranks"] > count)


def every_other_size(parity: int, step: int) -> Test:
    """Sizes grow by `step` doublings."""
    return lambda row: bool(row["bytes"].bit_length() // step % 2 == parity)


SPLITS = [
    Split("Leonardo, 512 → 1,024 and 2,048", "leonardo-pico", "allreduce", ranks(512),
          ranks(1024, 2048, per_node=1), target=(0.08, 0.25)),
    Split("Fugaku, 8 and 64 → 512, torus declared", "fugaku-pico", "allreduce", up_to(64), ranks(512), FUGAKU, (0.12, 9)),
    Split("Fugaku, 8 and 64 → 512, no topology", "fugaku-pico", "allreduce", up_to(64), ranks(512), pooled=False),
    Split("Fugaku, up to 512 → 4,096 and 8,192, torus declared", "fugaku-pico", "allreduce", up_to(512), above(512), FUGAKU, (0.25, 9)),
    Split("The same, as logical 2-D tori", "fugaku-pico", "allreduce", up_to(512), above(512), FUGAKU_LOGICAL, pooled=False),
    Split("The same, no topology", "fugaku-pico", "allreduce", up_to(512), above(512), pooled=False),
    Split("LUMI, 8 → 32", "lumi-pico", "allreduce", ranks(8), ranks(32), target=(0.15, 9)),
    Split("Lassen, 4 and 8 → 16 to 128", "lassen-osu", "allreduce", up_to(8), above(8), target=(0.2, 9)),
    Split("ABCI, 4 and 8 → 16 to 128", "abci-a100", "allreduce", up_to(8), above(8), target=(0.2, 9)),
    Split("ARCHER2, 128 and 256 → 512 to 4,096", "archer2-imb", "allreduce", up_to(256), above(256), ARCHER2, (0.2, 9)),
    Split("CloudLab, 8, every other size", "cloudlab-tcp", "allreduce", every_other_size(1, 1), every_other_size(0, 1)),
    Split("Leonardo, 1,024, every other size", "leonardo-pico", "reduce", every_other_size(0, 3), every_other_size(1, 3)),
    Split("Fugaku, up to 512 → 4,096, torus declared", "fugaku-pico", "reduce", up_to(512), above(512), FUGAKU),
    Split("LUMI, 4, every other size", "lumi-pico", "reduce", every_other_size(0, 3), every_other_size(1, 3)),
    Split("ORFEO EPYC, up to 32 → 64 to 256", "orfeo-epyc", "reduce", up_to(32), above(32)),
    Split("Leonardo, 256 → 1,024", "leonardo-pico", "bcast", up_to(256), above(256)),
    Split("Fugaku, up to 512 → 4,096, torus declared", "fugaku-pico", "bcast", up_to(512), above(512), FUGAKU),
    Split("ABCI, 4 and 8 → 16 to 128", "abci-a100", "bcast", up_to(8), above(8)),
    Split("CloudLab, 8, every other size", "cloudlab-tcp", "bcast", every_other_size(1, 1), every_other_size(0, 1)),
    Split("ORFEO THIN, up to 24 → 25 to 48", "orfeo-thin", "bcast", up_to(24), above(24), ORFEO_THIN),
    Split("ORFEO EPYC, up to 32 → 64 to 256", "orfeo-epyc", "bcast", up_to(32), above(32)),
]


class Study:
    def __init__(self, collcast: Collcast, data: Path, work: Path) -> None:
        self.collcast = collcast
        self.data = data
        self.work = work

    def rows(self, folder: str, name: str) -> list[Json]:
        path = self.data / folder / name
        return list(self.collcast("import", path)["measurements"]) if path.exists() else []

    def judge(self, fitted: list[Json], judged: list[Json], options: tuple[str, ...] = ()) -> Json:
        machine = self.work / "machine.json"
        self.collcast("fit", write_measurements(self.work / "fitted.json", fitted), *options, "-o", machine)
        return self.collcast("validate", machine, write_measurements(self.work / "judged.json", judged))

    def run(self, split: Split) -> Json:
        calls = [row for row in self.rows(split.folder, "collectives.csv") if row["kind"] == split.collective]
        messages = self.rows(split.folder, "p2p.csv")
        fitted = [row for row in calls if split.fitted(row)]
        result = self.judge(fitted + messages, [row for row in calls if split.judged(row)], split.options)
        # The baseline gets the same timings, less those that collcast has no schedule for.
        usable = {each["algorithm"] for each in result["comparisons"]}
        formula = textbook.fit([row for row in fitted if row["algorithm"] in usable]
                               + [row for row in messages if row["level"] == "inter_node"])
        baseline = [abs(formula(each) / each["measured_us"] - 1) for each in result["comparisons"]]
        target = "" if split.target is None else verdict(
            result["median_error"] <= split.target[0] and result["p90_error"] <= split.target[1])
        print_row(split.collective, split.name, result["points"], result["skipped"],
                  f"{percent(median(baseline))}, {percent(quantile(baseline, 0.9))}",
                  f"{percent(result['median_error'])}, {percent(result['p90_error'])}", target,
                  percent(result["coverage"]), f"{result['interval_width']:.1f}×",
                  percent(result["mean_regret"]), percent(result["default_regret"]))
        return result

    def thinnest_case(self) -> None:
        messages = [row for row in self.rows("archer2-imb", "p2p.csv") if row["level"] == "inter_node"]
        result = self.judge(messages, [row for row in self.rows("archer2-imb", "collectives.csv") if row["ranks"] == 4096])
        print(f"ARCHER2 at 4,096 ranks from its inter-node ping-pong alone: median error {percent(result['median_error'])}, "
              f"coverage {percent(result['coverage'])}, width {result['interval_width']:.1f}×.")

    def fit_time(self) -> None:
        cyclic = [{**row, "placement": "cyclic"} for row in self.rows("orfeo-thin", "collectives-map-by-node.csv")]
        rows = (self.rows("orfeo-thin", "collectives.csv") + cyclic)[:5000]
        path = write_measurements(self.work / "many.json", rows)
        start = time.perf_counter()
        first = self.collcast("fit", path, *ORFEO_THIN)
        seconds = time.perf_counter() - start
        print(f"Fitting {len(rows)} timings takes {seconds:.1f} s ({verdict(seconds <= 10)}); "
              f"a second fit is identical: {first == self.collcast('fit', path, *ORFEO_THIN)}.")


def print_pooled(results: list[Json]) -> None:
    points = [each for result in results for each in result["comparisons"]]
    coverage = sum(each["low_us"] <= each["measured_us"] <= each["high_us"] for each in points) / len(points)
    by_set = sum(result["coverage"] for result in results) / len(results)
    print(f"\nPooled: {len(points)} points, median error {percent(median(map(error_of, points)))}, "
          f"coverage {percent(coverage)} ({verdict(0.85 <= coverage <= 0.97)}; {percent(by_set)} as a mean over the splits), "
          f"median width {median(each['high_us'] / each['low_us'] for each in points):.1f}×.")
    chosen = [result for result in results if result["mean_regret"] is not None]
    regret = sum(result["mean_regret"] for result in chosen) / max(1, len(chosen))
    print(f"Mean regret over the splits: {percent(regret)} ({verdict(regret <= 0.02)}).")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", default="", help="only the splits whose collective and name contain this")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as work:
        study = Study(Collcast(options.build), options.shared / "data" / "public", Path(work))
        print_header("Real hardware; errors are the median and the 90th percentile.",
                     ["Collective", "Fitted on → judged on", "Points", "Skipped", "Textbook", "collcast", "Target",
                      "Coverage", "Width", "Regret", "Default's"])
        results = [(split, study.run(split)) for split in SPLITS if options.only in f"{split.collective} {split.name}"]
        if not options.only:
            print_pooled([result for split, result in results if split.pooled])
            study.thinnest_case()
            study.fit_time()


if __name__ == "__main__":
    main()
