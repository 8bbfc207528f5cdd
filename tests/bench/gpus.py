#!/usr/bin/env python3
"""Forecasts of published NCCL and RCCL timings, on larger jobs than were fitted: NCCL's own model, a preset alone, and a fit."""

import csv
import json
import subprocess
import tempfile
from pathlib import Path

from common import Collcast, Json, error_of, median, parser, percent, print_header, print_row, quantile

Row = dict[str, str]


def own_model_errors(build: Path, flags: dict[str, str], rows: list[Row]) -> list[float]:
    lines = "".join(f"{row['library'].replace(' ', ':')} {row['collective']} {row['algorithm']} {row['protocol'] or 'own'} "
                    f"{row['ranks']} {row['ranks_per_node']} {row['bytes']}\n" for row in rows)
    times = subprocess.run([build / "collcast-nccl-model", flags["--base"], flags["--nics"], flags["--nic-gbytes"]],
                           input=lines, capture_output=True, text=True, check=True).stdout.splitlines()
    return [abs(float(time) / float(row["time_us"]) - 1) for row, time in zip(rows, times) if time]


def write_rows(path: Path, rows: list[Row]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)
    return path


def errors_of(collcast: Collcast, build: Path, folder: Path, split: Json, work: Path) -> list[list[float]]:
    with (folder / split["file"]).open() as file:
        rows = [row for row in csv.DictReader(file) if row["collective"] == split["collective"]]
    fitted, judged = ([row for row in rows if int(row["ranks"]) in split[part]] for part in ("fit", "judge"))
    options = split["options"]
    collcast("machine", *options[1:], "-o", work / "preset.json")
    collcast("fit", write_rows(work / "fitted.csv", fitted), *options, "-o", work / "fit.json")
    timings = write_rows(work / "judged.csv", judged)
    return [own_model_errors(build, dict(zip(options[::2], options[1::2])), judged),
            *([error_of(each) for each in collcast("validate", work / machine, timings)["comparisons"]]
              for machine in ("preset.json", "fit.json"))]


def main() -> None:
    options = parser(__doc__).parse_args()
    collcast = Collcast(options.build)
    folder = options.shared / "scoreboard"
    print_header("Median and 90th percentile of the error, on published timings from real GPUs.",
                 ["Timings", "GPUs fitted", "GPUs judged", "NCCL's own model", "The preset alone", "After the fit"])
    for split in json.loads((folder / "gpu.json").read_text()):
        with tempfile.TemporaryDirectory() as work:
            errors = errors_of(collcast, options.build, folder, split, Path(work))
        spans = [" to ".join(map(str, sorted({min(split[part]), max(split[part])}))) for part in ("fit", "judge")]
        print_row(split["name"], *spans, *(f"{percent(median(each))}, {percent(quantile(each, 0.9))}" if each else "none" for each in errors))


if __name__ == "__main__":
    main()
