"""How well `diagnose` clears sound hardware and finds slow hardware: on public GPU logs, and by a survey of the testbed."""

import csv
import os
import random
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from common import Collcast, Json, parser, print_header, print_row, testbed
from diagnosis import diagnose, share_slow

# A file, its preset, and a node's NICs with their GB/s.
GPU_SETS = [("abci-a100/collectives.csv", "a100", 4, 25), ("alps/collectives.csv", "h100", 4, 25), ("polaris/collectives.csv", "a100", 2, 25),
            ("h100-10-nodes/collectives.csv", "h100", 8, 50), ("b200-sharp/collectives.csv", "b200", 8, 50), ("mi355x/collectives.csv", "mi300x", 8, 50),
            ("snellius/collectives.csv", "h100", 4, 25), ("one-node/a100.csv", "a100", 8, 25), ("one-node/h100.csv", "h100", 8, 50), ("one-node/b200.csv", "b200", 8, 50)]
LONG_BYTES = 250 << 20


def is_long(row: dict[str, str]) -> bool:
    return int(row["bytes"]) * (1 if row["collective"] in ("allreduce", "bcast") else int(row["ranks"])) >= LONG_BYTES


def gpu_logs(collcast: Collcast, public: Path, work: Path) -> None:
    print_header("Public GPU timings on up to 16 nodes. A log is one collective on one job, by all the algorithms that were timed.", ["Set", "Rows called slow", "Logs called slow once their long messages are doubled"])
    replies: list[Json] = []
    found = doubled = 0
    for name, preset, nics, gbytes in GPU_SETS:
        logs: dict[tuple[str, ...], list[dict[str, str]]] = defaultdict(list)
        for row in csv.DictReader((public / "gpu" / name).open()):
            if int(row["ranks"]) <= 16 * int(row["ranks_per_node"]):
                logs[tuple(row[key] for key in ("collective", "ranks", "ranks_per_node"))].append(row)
        own, hits = [], []
        for rows in logs.values():
            flags = ["--machine", preset, "--nics", nics, "--nic-gbytes", gbytes]
            for factor in (1, 2) if any(map(is_long, rows)) else (1,):
                with (work / "log.csv").open("w") as file:
                    writer = csv.DictWriter(file, rows[0].keys())
                    writer.writeheader()
                    writer.writerows({**row, "time_us": float(row["time_us"]) * (factor if is_long(row) else 1)} for row in rows)
                reply = diagnose(collcast, work / "log.csv", *flags)
                if factor == 1:
                    own.append(reply)
                else:
                    hits.append(any(is_long(row) and verdict["verdict"] == "slow" for row, verdict in zip(rows, reply["verdicts"])))
        print_row(name, share_slow(own), f"{sum(hits)} of {len(hits)}")
        replies, found, doubled = replies + own, found + sum(hits), doubled + len(hits)
    print_row("all", share_slow(replies), f"{found} of {doubled}")


def survey(collcast: Collcast, shared: Path, work: Path, trials: int) -> None:
    print_header(f"Testbed, 9 nodes in 3 racks: right answers in {trials} trials", ["Fault", "Right"])
    dice = random.Random(1)
    os.environ.update(RACK="3", UPLINK="300mbit")
    with testbed(shared, 9) as script:
        def named() -> list[str]:
            collcast("probe", "--survey", "--launcher", f"{script} run --", "-o", work / "survey.json")
            return [host.rpartition("-")[2] for fault in diagnose(collcast, work / "survey.json")["faults"] for host in fault["hosts"]]

        def set_uplinks(racks: list[int], rate: str) -> None:
            for device in [f"{end}{rack}" for rack in racks for end in ("up", "down")]:
                subprocess.run([script, "exec", "sw", "tc", "qdisc", "change", "dev", device, "root", "tbf", "rate", rate, "burst", "18092", "limit", "64mb"], check=True)

        right = dict.fromkeys(["none", "a node at half its rate", "an uplink at half a node's rate"], 0)
        for trial in range(trials):
            node, rack = dice.randint(1, 9), dice.choice([1, 4, 7])
            # Every other sound cluster has uplinks that are no faster than one node.
            set_uplinks([1, 4, 7], "100mbit" if trial % 2 else "300mbit")
            right["none"] += named() == []
            set_uplinks([1, 4, 7], "300mbit")
            subprocess.run([script, "rate", str(node), "50mbit"], check=True)
            right["a node at half its rate"] += named() == [str(node)]
            subprocess.run([script, "rate", str(node), "100mbit"], check=True)
            set_uplinks([rack], "50mbit")
            right["an uplink at half a node's rate"] += named() == [str(rack + place) for place in range(3)]
    for fault, count in right.items():
        print_row(fault, count)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("part", choices=["gpus", "survey"])
    arguments.add_argument("--trials", type=int, default=10)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.part == "gpus":
            gpu_logs(Collcast(options.build), options.shared / "data" / "public", Path(scratch))
        else:
            survey(Collcast(options.build), options.shared, Path(scratch), options.trials)


if __name__ == "__main__":
    main()
