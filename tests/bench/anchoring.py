#!/usr/bin/env python3
"""What anchoring costs: fits of many timings, and the API's rate with and without anchors."""

import itertools
import json
import math
import random
import subprocess
import tempfile
import time
from pathlib import Path

import textbook
from common import Collcast, measure, parser, print_header, print_row

ALGORITHMS = ("recursive_doubling", "rabenseifner", "ring", "basic_linear")
RANKS = (4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096)
ALPHA_BETA_GAMMA_US = (2.0, 1e-4, 5e-5)


def write_timings(path: Path, count: int) -> Path:
    dice = random.Random(1)
    steps = count // len(ALGORITHMS) // len(RANKS)
    sizes = [8 * (step + round(2 ** (21 * step / steps))) for step in range(steps)]
    lines = ["collective,algorithm,library,ranks,ranks_per_node,bytes,time_us"]
    for algorithm, ranks, size in itertools.product(ALGORITHMS, RANKS, sizes):
        time_us = textbook.dot(textbook.terms("allreduce", algorithm, ranks, size), ALPHA_BETA_GAMMA_US)
        lines.append(f"allreduce,{algorithm},Open MPI 4.1,{ranks},1,{size},{time_us * math.exp(dice.gauss(0, 0.03))}")
    path.write_text("\n".join(lines))
    return path


def requests_per_second(collcast: Collcast, machine: Path) -> float:
    count = 20_000
    requests = "".join(json.dumps({"machine": "m", "collective": "allreduce", "algorithm": "recursive_doubling",
                                   "ranks": 64, "bytes": 8 * (1 + index)}) + "\n" for index in range(count))
    start = time.perf_counter()
    subprocess.run([collcast.path, "api", "--machine", f"m={machine}"], input=requests, text=True,
                   stdout=subprocess.DEVNULL, check=True)
    return count / (time.perf_counter() - start)


def main() -> None:
    collcast = Collcast(parser(__doc__).parse_args().build)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        print_header("Fits of synthetic timings on up to 4,096 ranks.", ["Timings", "Seconds", "MiB"])
        for count in (100_000, 10_000):
            seconds, memory = measure([collcast.path, "fit", write_timings(work / "timings.csv", count),
                                       "-o", work / "anchored.json"], runs=1)
            print_row(f"{count:,}", f"{seconds:.1f}", f"{memory:.0f}")
        machine = json.loads((work / "anchored.json").read_text())
        del machine["trust"]["anchors"]
        (work / "plain.json").write_text(json.dumps(machine))
        # In turns and the best of each, because the host's own speed wanders.
        rounds = [[requests_per_second(collcast, work / name) for name in ("anchored.json", "plain.json")] for _ in range(7)]
        anchored, plain = (max(rates) for rates in zip(*rounds))
        print(f"\napi: {anchored:,.0f} forecasts a second with anchors and {plain:,.0f} without, {plain / anchored:.2f}× as many.")


if __name__ == "__main__":
    main()
