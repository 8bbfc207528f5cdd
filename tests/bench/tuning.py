#!/usr/bin/env python3
"""`collcast tune` on the testbed, against independent timings and an exhaustive sweep of the same candidates."""

import os
import tempfile
import time
from pathlib import Path
from unittest import mock

from common import Collcast, Json, median, parser, percent, print_header, print_row, testbed, verdict

CALLS = ("--collectives", "allreduce,reduce", "--ranks", "4,6,8")
SIZES = ("--bytes", "32K,128K,512K")
# Some that tune checks, and some between and beyond them that it does not.
OTHER_SIZES = ("--bytes", "24K,48K,128K,200K,768K")
SEGMENTED = "segmented_ring,chain,pipeline,binary,binomial,in_order_binary"


def call_of(row: Json) -> tuple[str, int, int]:
    return row["kind"], row["ranks"], row["bytes"]


def check_claims(table: Json, untouched: list[Json], tuned: list[Json]) -> None:
    print_header("Each rule's gain, as tune gave it and as timed afterwards.", ["Collective", "Nodes", "Bytes", "Choice", "Claimed", "Timed"])
    gains = []
    for before, after in zip(untouched, tuned, strict=True):
        collective, ranks, size = call_of(before)
        for rule in table["rules"]:
            if (rule["algorithm"] != "default" and (rule["collective"], rule["from_ranks"]) == (collective, ranks)
                    and rule["from_bytes"] <= size <= (rule["to_bytes"] or size)):
                gains.append(before["time_us"] / after["time_us"])
                print_row(collective, ranks, size, rule["algorithm"], f"{rule['gain']:.2f}×", f"{gains[-1]:.2f}×")
    print(f"\nTimed gains: {min(gains):.2f}× to {max(gains):.2f}× ({verdict(min(gains) >= 0.95)}).")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--budget", type=float, default=100, help="seconds for tune")
    arguments.add_argument("--no-sweep", action="store_true", help="only check the gains that tune claims")
    options = arguments.parse_args()
    collcast = Collcast(options.build)
    with tempfile.TemporaryDirectory() as work, testbed(options.shared, 8) as script:
        launcher = ("--launcher", f"{script} run --")

        def timed(*more: object, sizes: tuple[str, str] = SIZES) -> list[Json]:
            # With a budget to spare, each call is sampled until it is stable or has had its share.
            return list(collcast("probe", *launcher, *CALLS, *sizes, "--no-point-to-point", *more)["measurements"])

        start = time.perf_counter()
        table = collcast("tune", *launcher, *CALLS, "--assume", "commutative,same-datatypes", "--bytes", "32K:512K", "--budget", options.budget, "-o", Path(work) / "rules.conf")
        tune_s = time.perf_counter() - start
        by_default = ("--budget", 18, "--algorithms", "default")
        untouched = timed(*by_default, sizes=OTHER_SIZES)
        with mock.patch.dict(os.environ, table["environment"]):
            check_claims(table, untouched, timed(*by_default, sizes=OTHER_SIZES))
        if options.no_sweep:
            return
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
