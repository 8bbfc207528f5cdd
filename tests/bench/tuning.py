#!/usr/bin/env python3
"""`collcast tune` on the testbed, against an exhaustive sweep of the same candidates."""

import os
import tempfile
import time
from pathlib import Path

from common import Collcast, Json, median, parser, percent, print_header, print_row, testbed, verdict

CALLS = ("--collectives", "allreduce,reduce", "--ranks", "4,6,8")
SIZES = ("--bytes", "32K,128K,512K")
SEGMENTED = "segmented_ring,chain,pipeline,binary,binomial,in_order_binary"


def call_of(row: Json) -> tuple[str, int, int]:
    return row["kind"], row["ranks"], row["bytes"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--budget", type=float, default=18, help="seconds for tune")
    options = arguments.parse_args()
    collcast = Collcast(options.build)
    with tempfile.TemporaryDirectory() as work, testbed(options.shared, 8) as script:
        launcher = ("--launcher", f"{script} run --")

        def timed(*more: object) -> list[Json]:
            # With a budget to spare, each call is sampled until it is stable or has had its share.
            return list(collcast("probe", *launcher, *CALLS, *SIZES, "--no-point-to-point", *more)["measurements"])

        start = time.perf_counter()
        table = collcast("tune", *launcher, *CALLS, "--bytes", "32K:512K", "--budget", options.budget, "-o", Path(work) / "rules.conf")
        tune_s = time.perf_counter() - start
        start = time.perf_counter()
        sweep = timed("--budget", 120)
        for segment in ("8K", "32K", "256K"):
            sweep += timed("--budget", 60, "--algorithms", SEGMENTED, "--segment-bytes", segment)
            sweep += timed("--budget", 30, "--algorithms", "chain", "--segment-bytes", segment, "--fanout", 2)
        sweep_s = time.perf_counter() - start
        os.environ.update(table["environment"])
        tuned = timed("--budget", 30, "--algorithms", "default")

    print_header("Testbed; times in ms.", ["Collective", "Nodes", "Bytes", "Default", "Best of the sweep", "With the table", "Over the best"])
    losses, gains = [], []
    for row in tuned:
        same = [other for other in sweep if call_of(other) == call_of(row)]
        best = min(other["time_us"] for other in same)
        default = next(other["time_us"] for other in same if other["algorithm"] == "default")
        losses.append(row["time_us"] / best - 1)
        gains.append(default / row["time_us"])
        print_row(*call_of(row), *(f"{time_us / 1e3:.1f}" for time_us in (default, best, row["time_us"])), percent(losses[-1]))
    print(f"\nOver the best: median {percent(median(losses))}, worst {percent(max(losses))} ({verdict(max(losses) <= 0.05)}). "
          f"Gain over the default: {min(gains):.2f}× to {max(gains):.2f}×. tune timed {table['timed']} of {table['candidates']} candidates in "
          f"{tune_s:.0f} s; the sweep took {sweep_s:.0f} s ({verdict(tune_s <= sweep_s / 10)}).")


if __name__ == "__main__":
    main()
