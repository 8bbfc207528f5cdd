#!/usr/bin/env python3
"""Counts what the nodes of the testbed send under real Open MPI 5 and MPICH, with several ranks on each.

It holds the modelled defaults against that, and checks that a table changes only the calls that it names.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from common import Collcast, Json, parser, percent, print_header, print_row, testbed, verdict
from libraries import build_counter
from mpis import MPICH_5, OPEN_MPI_5, Mpi

K = 1024
# Long messages are cut up, and each piece has a header of its own.
TOLERANCE = 0.01


@dataclass(frozen=True)
class Call:
    collective: str
    size: int
    root: int = 0


@dataclass
class Library:
    name: str
    mpi: Mpi
    table_format: str
    launcher: str
    thresholds: dict[str, list[int]]  # The last size before each change of the default.


# Under han an Ireduce is halved from one element for each of 4 nodes, and segments are 64 KiB. The rest is tuned's Bcast on 4 to 7 ranks.
OPEN_MPI = Library("openmpi:5.0", OPEN_MPI_5, "openmpi", "mpirun",
                   {"allreduce": [24, 64 * K], "reduce": [24, 64 * K], "bcast": [56, 120, 2 * K - 8, 8 * K - 8, 64 * K]})
MPICH = Library("mpich:5.0", MPICH_5, "mpich", "mpiexec",
                {"allreduce": [8, 24], "reduce": [2 * K], "bcast": [12 * K - 8, 12 * K, 512 * K - 8, 512 * K]})


class Cluster:
    def __init__(self, collcast: Collcast, script: str, library: Library, work: Path, prefixes: Path) -> None:
        self.collcast = collcast
        self.script = script
        self.library = library
        self.work = work
        self.prefix = library.mpi.prefix(prefixes)
        self.environment = build_counter(library.mpi, prefixes, work / "sent_bytes")
        # As under ssh, a remote rank of Open MPI gets only what its launcher passes on. MPICH's passes on everything.
        self.agent = work / "agent"
        kept = shlex.join(f"{name}={self.environment[name]}" for name in ("HOME", "PATH", "CLUSTER_NAME"))
        self.agent.write_text(f'#!/bin/sh\nexec env -i {kept} {shlex.quote(script)} "$@"\n')
        self.agent.chmod(0o755)

    def count(self, ppn: int, calls: Sequence[Call], table: Json | None = None) -> tuple[list[list[float]], float]:
        """The bytes that each node sends in each call, and those that a message has beside its data."""
        gauges = [Call("nothing", 8), Call("send", 8)]
        words = [word for call in [*gauges, *calls] for word in (f"{call.collective}:{call.root}", str(call.size))]
        options = ["--prtemca", "plm_ssh_agent", str(self.agent)] if self.library is OPEN_MPI else []
        done = subprocess.run([self.script, "run", "--ppn", str(ppn), *options, *(table["mpirun_arguments"] if table else []), "--", self.work / "sent_bytes", *words],
                              env={**self.environment, "MPIRUN": str(self.prefix / "bin" / self.library.launcher), **(table["environment"] if table else {})},
                              capture_output=True, text=True, timeout=600, check=False)
        by_rank = [[float(word) for word in line.split()] for line in re.findall(r"^\d[\d.e+ ]+$", done.stdout, re.M)]
        if len(by_rank) != len(gauges) + len(calls):
            raise RuntimeError(done.stdout + done.stderr)
        barrier, send, *rest = [[sum(line[first:first + ppn]) for first in range(0, len(line), ppn)] for line in by_rank]
        return [[sent - idle for sent, idle in zip(line, barrier)] for line in rest], send[0] - barrier[0] - 8

    def modelled(self, nodes: int, ppn: int, call: Call, header: float, rule: Json | None = None) -> list[float]:
        options = ["--algorithm", rule["algorithm"], "--segment-bytes", rule["segment_bytes"]] if rule else ["--algorithm", "default"]
        if rule and rule["fanout"] is not None:
            options += ["--fanout", rule["fanout"]]
        sent = [0.0] * nodes
        for pair in self.collcast("schedule", "--collective", call.collective, "--ranks", nodes * ppn, "--ppn", ppn, "--bytes", call.size,
                                  "--root", call.root, "--library", self.library.name, *options)["traffic"]:
            if pair["from"] // ppn != pair["to"] // ppn:
                sent[pair["from"] // ppn] += pair["bytes"] + header * pair["messages"]
        return sent

    def report(self, nodes: int, ppn: int, what: str, calls: Sequence[Call], seen: Sequence[list[float]], expected: Sequence[list[float]]) -> bool:
        errors = [max(abs(a - b) for a, b in zip(one, other, strict=True)) / max(other) for one, other in zip(seen, expected, strict=True)]
        print_row(self.library.name, f"{nodes} × {ppn}", what, len(calls), percent(max(errors)), verdict(max(errors) <= TOLERANCE))
        for call, error, one, other in zip(calls, errors, seen, expected):
            if error > TOLERANCE:
                print(f"{call}: sent {[round(each) for each in one]}, not {[round(each) for each in other]}", file=sys.stderr)
        return max(errors) <= TOLERANCE

    def check_defaults(self, nodes: int, ppn: int) -> bool:
        calls = [Call(collective, size, root) for collective, thresholds in self.library.thresholds.items()
                 for size in sorted({*thresholds, *(last + 8 for last in thresholds), 200_000, K * K})
                 for root in ([0] if collective == "allreduce" else [0, ppn + 1])]
        calls += [Call("allgather", 1000), Call("allgather", 100_000)]
        seen, header = self.count(ppn, calls)
        return self.report(nodes, ppn, "defaults against the model", calls, seen, [self.modelled(nodes, ppn, call, header) for call in calls])

    def check_table(self, nodes: int, ppn: int, collective: str, machine: Path) -> bool:
        options = ["--mpich-tree", self.prefix / "lib/libmpi.so.12"] if self.library is MPICH else []
        # The rule for as many ranks as there are nodes tempts the library to use it between the nodes. MPICH 5 always would.
        ranks = f"{nodes},{nodes * ppn}" if self.library is OPEN_MPI else nodes * ppn
        table = self.collcast("select", machine, "--format", self.library.table_format, "--library", self.library.name, "--collectives", collective,
                              "--assume", "commutative,same-datatypes",
                              "--ranks", ranks, "--ppn", ppn, "--bytes", "8:1M", "-o", self.work / "table", *options)
        rules = [rule for rule in table["rules"] if rule["from_ranks"] == nodes * ppn]
        ends = [(Call(collective, size), rule) for rule in rules
                for size in (max(8, -(-rule["from_bytes"] // 8) * 8), min(rule["to_bytes"] or K * K, K * K) // 8 * 8) if size > 0]
        named = [(call, rule) for call, rule in ends if rule["algorithm"] != "default"]
        if not named:
            raise RuntimeError(f"the table changes no {collective}, so there is nothing to check")
        others = [call for call, rule in ends if rule["algorithm"] == "default"]
        others += [Call(other, size) for other in ("allreduce", "reduce", "bcast", "allgather") if other != collective for size in (1000, 200_000)]
        untouched, header = self.count(ppn, others)
        tuned, _ = self.count(ppn, [*others, *(call for call, _ in named)], table)
        return all([self.report(nodes, ppn, f"calls with no rule in a table for {collective}, against no table", others, tuned[:len(others)], untouched),
                    self.report(nodes, ppn, f"{collective} with a rule, against that rule's schedule", [call for call, _ in named], tuned[len(others):],
                                [self.modelled(nodes, ppn, call, header, rule) for call, rule in named])])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", default="", help="only the library whose name starts with this")
    arguments.add_argument("--nodes", type=int, nargs="+", default=[4, 5])
    arguments.add_argument("--prefixes", type=Path, help="keep the conda-forge environments here")
    options = arguments.parse_args()
    collcast = Collcast(options.build)
    print_header("The largest difference in one node's bytes, as a share of the busiest node's.", ["Library", "Nodes × ranks", "Calls", "Count", "Difference", ""])
    passed = []
    for nodes in options.nodes:
        with tempfile.TemporaryDirectory() as work, testbed(options.shared, nodes, "10gbit") as script:
            machine = Path(work) / "machine.json"
            collcast("machine", "--loggp", "L=60000,o=10000,g=10000,G=1,gamma=0.5", "-o", machine)
            for library in (each for each in (OPEN_MPI, MPICH) if each.name.startswith(options.only)):
                cluster = Cluster(collcast, script, library, Path(work), options.prefixes or Path(work))
                passed += [cluster.check_defaults(nodes, ppn) for ppn in (2, 3)]
                passed += [cluster.check_table(nodes, 2, collective, machine) for collective in ("allreduce", "reduce")]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
