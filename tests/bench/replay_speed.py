#!/usr/bin/env python3
"""Replay against LogGOPSim on the exported trace, and how it grows with the events."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from common import ROOT, Collcast, measure, parser, percent, print_header, print_row

RANKS = 8
EVENTS_PER_STEP = 9.1


def record(collcast: Collcast, events: int) -> str:
    trace = f"{events}.trace"
    subprocess.run([collcast.path, "profile", "--launcher", f"mpirun -np {RANKS} --oversubscribe --bind-to none --mca mpi_yield_when_idle 1",
                    "-o", "profile.csv", "--trace", trace, "--", "./traced", "ring", str(round(events / RANKS / EVENTS_PER_STEP))],
                   check=True, capture_output=True)
    return trace


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--loggopsim", type=Path, help="the folder with LogGOPSim and txt2bin")
    options = arguments.parse_args()
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    collcast = Collcast(options.build.resolve())
    peer = options.loggopsim.resolve() if options.loggopsim else None
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        subprocess.run(["mpicc", "-O2", ROOT / "tests" / "mpi" / "profiled" / "traced.c", "-o", "traced"], check=True)
        collcast("machine", "--loggp", "L=2500,o=1500,g=1000,G=6", "--receiver-holds-cpu", "-o", "loggp.json")
        small, large = record(collcast, 10**6), record(collcast, 10**7)
        flags = ["--ppn", "1", "--quick"]
        costs = [measure([collcast.path, "whatif", "loggp.json", trace, *flags], runs) for trace, runs in ((small, 3), (large, 1))]
        print_header("Growth.", ["Events", "Seconds", "MiB", "Times as long"])
        for events, (seconds, mebibytes) in zip(("1,000,000", "10,000,000"), costs):
            print_row(events, f"{seconds:.2f}", f"{mebibytes:.0f}", f"{seconds / costs[0][0]:.1f}")
        if peer is None:
            return
        ours_us = collcast("whatif", "loggp.json", small, *flags, "--goal", "run.goal")["run_us"]
        convert = [str(peer / "txt2bin"), "-i", "run.goal", "-o", "run.bin"]
        convert_s = measure(convert, 1)[0]
        command = [str(peer / "LogGOPSim"), "-f", "run.bin", "-L", "2500", "-o", "1500", "-g", "1000", "-G", "6", "-O", "0"]
        peer_s = measure(command, 1)[0]
        # LogGOPSim uses its input up.
        subprocess.run(convert, check=True, capture_output=True)
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        theirs_us = max(map(int, re.findall(r"Host \d+: (\d+)", output))) / 1e3
        print_header("Against LogGOPSim, on a million events.", ["Difference", "txt2bin, s", "LogGOPSim, s", "Times faster than both", "Than LogGOPSim alone"])
        print_row(percent(ours_us / theirs_us - 1), f"{convert_s:.2f}", f"{peer_s:.2f}", f"{(convert_s + peer_s) / costs[0][0]:.1f}",
                  f"{peer_s / costs[0][0]:.1f}")


if __name__ == "__main__":
    main()
