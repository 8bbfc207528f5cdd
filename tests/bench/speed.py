#!/usr/bin/env python3
"""How long forecasts and tables take, against LogGOPSim or else our own reference simulator."""

import re
import subprocess
import tempfile
import time
from pathlib import Path

from common import Collcast, measure, parser, print_header, print_row, verdict

# Collective, algorithm, ranks, bytes, and the least speed-up wanted.
CASES = [("reduce", "binomial", 1048576, 1024, 100), ("barrier", "bruck", 16384, 0, 100),
         ("allreduce", "ring", 1024, 65536, 1000), ("reduce", "binomial", 100000, 1024, 0),
         ("barrier", "bruck", 10000, 0, 0), ("allreduce", "ring", 300, 19200, 0),
         ("allreduce", "recursive_doubling", 10000, 1024, 0)]


class Study:
    def __init__(self, build: Path, loggopsim: Path | None, work: Path) -> None:
        self.collcast = Collcast(build)
        self.timer = build / "collcast-time-forecast"
        self.loggopsim = loggopsim
        self.work = work
        self.loggp = work / "loggp.json"
        self.collcast("machine", "--loggp", "L=2500,o=1500,g=1000,G=6", "--receiver-holds-cpu", "-o", self.loggp)

    def forecast(self, *arguments: object) -> tuple[float, float]:
        seconds, time_us = subprocess.check_output([self.timer, *map(str, arguments)], text=True).split()
        return float(seconds), float(time_us)

    def peer(self, collective: str, algorithm: str, ranks: int, size: int) -> tuple[float, float]:
        if self.loggopsim is None:
            return self.forecast(self.loggp, collective, algorithm, ranks, 1, size, "reference")
        goal, binary = self.work / "schedule.goal", self.work / "schedule.bin"
        subprocess.run([self.collcast.path, "schedule", "--collective", collective, "--algorithm", algorithm, "--ranks", str(ranks),
                        "--bytes", str(size), "--format", "goal", "-o", goal], check=True, stdout=subprocess.DEVNULL)
        subprocess.run([self.loggopsim / "txt2bin", "-i", goal, "-o", binary], check=True, stdout=subprocess.DEVNULL)
        start = time.perf_counter()
        output = subprocess.check_output([self.loggopsim / "LogGOPSim", "-f", binary], text=True)
        return time.perf_counter() - start, float(re.findall(r"Maximum finishing time at host \d+: (\d+)", output)[0]) / 1e3

    def against_peer(self) -> None:
        name = "LogGOPSim" if self.loggopsim else "Reference"
        print_header("One forecast, against simulating the same schedule.",
                     ["Schedule", "Ranks", name, "collcast", "Ratio", "Target", "Forecasts differ by", "hdr, 64 per node"])
        for collective, algorithm, ranks, size, wanted in CASES:
            peer_s, peer_us = self.peer(collective, algorithm, ranks, size)
            own_s, own_us = self.forecast(self.loggp, collective, algorithm, ranks, 1, size)
            nodes_s, _ = self.forecast("hdr", collective, algorithm, ranks, 64, size)
            print_row(f"{collective} {algorithm}", ranks, f"{1e3 * peer_s:.0f} ms", f"{1e3 * own_s:.3f} ms", f"{peer_s / own_s:.0f}×",
                      f"{wanted}× {verdict(peer_s / own_s >= wanted)}" if wanted else "",
                      f"{100 * abs(own_us / peer_us - 1):.2f}%", f"{1e3 * nodes_s:.2f} ms")

    def whole_commands(self) -> None:
        print_header("Every Allreduce algorithm at 1 MiB of char, so that the ring runs, in one command on the hdr preset.",
                     ["Ranks", "Per node", "Seconds", "MiB"])
        for ranks, per_node in [(131072, 1), (1048576, 1), (100000, 1), (1000000, 1), (1048576, 64)]:
            seconds, memory = measure([self.collcast.path, "predict", "hdr", "--collective", "allreduce", "--ranks", ranks,
                                       "--ppn", per_node, "--bytes", "1MiB", "--datatype", "char"])
            print_row(ranks, per_node, f"{seconds:.2f}", f"{memory:.0f}")
        counts = ",".join(str(count) for power in range(1, 13) for count in (2**power, 3 * 2**(power - 1)) if count <= 4096)
        seconds, _ = measure([self.collcast.path, "select", "hdr", "--format", "openmpi", "--ranks", counts])
        print(f"\nA table of nine collectives, 2 to 4,096 ranks and 4 B to 64 MiB: {seconds:.1f} s ({verdict(seconds <= 5)}).")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--loggopsim", type=Path, help="a folder with LogGOPSim and txt2bin, built with -O2")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as work:
        study = Study(options.build, options.loggopsim, Path(work))
        study.against_peer()
        study.whole_commands()


if __name__ == "__main__":
    main()
