#!/usr/bin/env python3
"""The Alltoall that a plan names for 32 of Dane's nodes, from a fit of 2 to 8, against the times that were measured there."""

import csv
import tempfile
from pathlib import Path

from common import Collcast, median, parser, print_header, print_row, verdict

RANKS, PER_NODE = 3584, 112
THEIRS = {"hierarchical": "hierarchical", "node_aware": "locality_aware", "multi_leader": "multileader_node_aware"}


def measured_name(algorithm: str, groups: int | None) -> str:
    if algorithm == "default":
        return algorithm
    scheme, _, exchange = algorithm.partition(":")
    name = f"{THEIRS.get(scheme, scheme)}_{'pairwise' if exchange == 'pairwise' else 'nonblocking'}"
    return f"{name}_{groups}" if groups != 1 else name.replace("locality", "node")


def main() -> None:
    options = parser(__doc__).parse_args()
    collcast, folder = Collcast(options.build), options.shared / "data" / "public" / "dane-alltoall"
    rows = list(csv.DictReader((folder / "collectives.csv").open()))
    with tempfile.TemporaryDirectory() as work:
        small, machine = Path(work, "small.csv"), Path(work, "machine.json")
        with small.open("w") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(row for row in rows if int(row["ranks"]) <= 8 * PER_NODE)
        collcast("fit", folder / "p2p.csv", small, "-o", machine)
        rules = collcast("select", machine, "--format", "plan", "--timed-only", "--collective", "alltoall", "--ranks", RANKS, "--ppn", PER_NODE, "--bytes", "4:4K")["rules"]
    print_header("Measured times on 32 nodes.", ["Bytes", "Chosen", "Over the best", "The default over it"])
    losses, gains = [], []
    for size in (4 << shift for shift in range(11)):
        times = {row["algorithm"]: float(row["time_us"]) for row in rows if int(row["ranks"]) == RANKS and int(row["bytes"]) == size}
        rule = [each for each in rules if each["from_bytes"] <= size][-1]
        name = measured_name(rule["algorithm"], rule["fanout"])
        losses.append(times[name] / min(times.values()))
        gains.append(times["default"] / times[name])
        print_row(size, name, f"{losses[-1]:.2f}", f"{gains[-1]:.2f}")
    print(f"\nIn the median, {median(losses):.2f}× the best ({verdict(median(losses) <= 1.15)}), and {median(gains):.1f}× as quick as the default ({verdict(median(gains) >= 2)}).")


if __name__ == "__main__":
    main()
