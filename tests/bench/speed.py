#!/usr/bin/env python3
"""How long forecasts and tables take, against LogGOPSim or else our own reference simulator."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import Collcast, measure, parser, print_header, print_row, verdict

# Collective, algorithm, ranks, bytes, and the least speed-up wanted.
CASES = [("reduce", "binomial", 1048576, 1024, 100), ("barrier", "bruck", 16384, 0, 100),
         ("allreduce", "ring", 1024, 65536, 1000), ("reduce", "binomial", 100000, 1024, 0),
         ("barrier", "bruck", 10000, 0, 0), ("allreduce", "ring", 300, 19200, 0),
         ("allreduce", "recursive_doubling", 10001, 1024, 0), ("allreduce", "recursive_doubling", 10000, 1024, 0)]

NETWORKS = ["--fat-tree 64 --oversubscription 3", "--torus 64x32x32", "--dragonfly 16,32,16", "--dragonfly 16,32,16 --routing minimal --allocation scattered"]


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

    def predict(self, *arguments: object, runs: int = 3) -> tuple[float, float]:
        return measure([self.collcast.path, "predict", "hdr", *arguments], runs)

    def whole_commands(self) -> None:
        baseline_s, _ = measure([sys.executable, "-c", "sum(range(30_000_000))"])
        print_header(f"Every algorithm of a collective, in one command on the hdr preset. The baseline, a sum in Python, takes {baseline_s:.2f} s.",
                     ["Call", "Ranks", "Per node", "Seconds", "Baselines", "MiB", "Over a tenth of the ranks", "Target"])

        def row(name: str, ranks: int, per_node: int, most_s: float, *call: object) -> None:
            seconds, memory = self.predict(*call, "--ranks", ranks, "--ppn", per_node)
            growth = seconds / self.predict(*call, "--ranks", ranks // per_node // 10 * per_node, "--ppn", per_node, runs=1)[0]
            print_row(name, f"{ranks:,}", per_node, f"{seconds:.2f}", f"{seconds / baseline_s:.1f}", f"{memory:.0f}", f"{growth:.1f}×",
                      f"{most_s} s, 256 MiB, 12×: {verdict(seconds <= most_s and memory <= 256 and growth <= 12)}")

        for ranks, per_node in [(1048576, 1), (1048576, 64), (1000000, 50)]:
            # Of char, so that the ring runs.
            row("allreduce, 1 MiB", ranks, per_node, 1, "--collective", "allreduce", "--bytes", "1MiB", "--datatype", "char")
        for collective in ("reduce", "bcast", "barrier", "scatter", "gather", "allgather", "alltoall", "reduce_scatter"):
            size = "8MiB" if collective in ("reduce", "bcast") else "1KiB"
            row(collective, 1048576, 16, 2, "--collective", collective, "--bytes", size)
        for network in NETWORKS:
            row(f"alltoall {network}", 1048576, 16, 2, "--collective", "alltoall", "--bytes", "1KiB", *network.split())

    def limits(self) -> None:
        print_header("At the limit of 16,777,216 ranks.", ["Call", "Per node", "Seconds", "MiB"])
        for collective, per_node in [("allreduce", 1), ("allreduce", 64), ("alltoall", 128)]:
            seconds, memory = self.predict("--collective", collective, "--bytes", "16KiB", "--ranks", 1 << 24, "--ppn", per_node, runs=1)
            print_row(collective, per_node, f"{seconds:.1f}", f"{memory:.0f}")

    def table(self) -> None:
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
        study.limits()
        study.table()


if __name__ == "__main__":
    main()
