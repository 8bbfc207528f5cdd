#!/usr/bin/env python3
"""Loads tables into real MPI libraries, and tells from each rank's TCP traffic which algorithm ran."""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from common import ROOT, Collcast, Json, parser, print_header, print_row
from mpis import INTEL, MPICH_4, MPICH_5, OPEN_MPI_5, Mpi

RANKS = 4
OPEN_MPI_OVER_TCP = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp"}
# Each rank is then a node of its own.
MPICH_OVER_TCP = {"MPIR_CVAR_NOLOCAL": "1", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}


@dataclass
class Trial:
    name: str
    mpi: Mpi
    table_format: str
    library: str
    collectives: str
    environment: dict[str, str]


TRIALS = [
    Trial("system-mpich", MPICH_4, "mpich", "mpich:4.0", "allreduce,reduce,bcast,alltoall", MPICH_OVER_TCP),
    Trial("mpich-5", MPICH_5, "mpich", "mpich:5.0", "allreduce,reduce,bcast,alltoall", MPICH_OVER_TCP),
    Trial("openmpi-5", OPEN_MPI_5, "openmpi", "openmpi:5.0", "allreduce,reduce,bcast,alltoall", OPEN_MPI_OVER_TCP),
    Trial("openmpi-5-v2", OPEN_MPI_5, "openmpi-v2", "openmpi:5.0", "allreduce,reduce,bcast,alltoall", OPEN_MPI_OVER_TCP),
    Trial("ucc", OPEN_MPI_5, "ucc", "ucc", "allreduce,reduce",
          {**OPEN_MPI_OVER_TCP, "OMPI_MCA_coll_ucc_enable": "1", "OMPI_MCA_coll_ucc_priority": "100", "UCX_TLS": "tcp,self",
           "UCX_NET_DEVICES": "lo", "UCC_TLS": "ucp,self"}),
    Trial("intel", INTEL, "intel", "intel", "allreduce,reduce,bcast",
          {"I_MPI_FABRICS": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "I_MPI_WAIT_MODE": "1"}),
]


def build_counter(mpi: Mpi, prefixes: Path, program: Path) -> dict[str, str]:
    """Compiles sent_bytes with that library, and gives the environment that runs it."""
    mpi.install(prefixes)
    mpi.compile(prefixes, ROOT / "tests/mpi/sent_bytes.cpp", program, ["-std=c++20", "-rdynamic"])
    return mpi.environment(prefixes)


class Check:
    def __init__(self, collcast: Collcast, trial: Trial, work: Path, prefixes: Path) -> None:
        self.collcast = collcast
        self.trial = trial
        self.work = work
        self.environment = {**build_counter(trial.mpi, prefixes, work / "sent_bytes"), **trial.environment}
        self.tree = ["--mpich-tree", trial.mpi.prefix(prefixes) / "lib/libmpi.so"] if trial.mpi is MPICH_5 else []

    def expected(self, rule: Json, size: int) -> list[float]:
        sent = [0.0] * RANKS
        options = ["--fanout", rule["fanout"]] if rule["fanout"] is not None else []
        for pair in self.collcast("schedule", "--collective", rule["collective"], "--algorithm", rule["algorithm"], "--ranks", RANKS,
                                  "--bytes", size, "--library", self.trial.library, *options)["traffic"]:
            sent[pair["from"]] += pair["bytes"]
        return sent

    def run(self) -> bool:
        """At each crossover, the traffic on either side must be nearer to its own rule's than to the other's."""
        machine = self.work / "machine.json"
        self.collcast("machine", "--loggp", "L=60000,o=10000,g=10000,G=1,gamma=0.5", "-o", machine)
        table = self.collcast("select", machine, "--format", self.trial.table_format, "--library", self.trial.library, "--ranks", RANKS,
                              "--collectives", self.trial.collectives, "--bytes", "4K:1M", "--min-gain", 0, *self.tree,
                              "--assume", "commutative,same-datatypes", "-o", self.work / "table")
        outcomes = []
        for below, above in zip(table["rules"], table["rules"][1:]):
            size = above["from_bytes"]
            if size == 0 or self.expected(below, size) == self.expected(above, size):
                continue
            output = subprocess.run([*self.trial.mpi.launcher.split(), "-n", str(RANKS), self.work / "sent_bytes", above["collective"], str(size - 8), str(size)],
                                             env={**self.environment, **table["environment"]}, text=True, timeout=60, capture_output=True, check=False).stdout
            for line, rule, other, at in zip(re.findall(r"^[\d.e+ ]+$", output, re.M), (below, above), (above, below), (size - 8, size), strict=True):
                def distance(candidate: Json, seen: str = line, size: int = at) -> float:
                    return sum(abs(a - b) for a, b in zip(sorted(map(float, seen.split())), sorted(self.expected(candidate, size))))
                outcomes.append(distance(rule) < distance(other))
                print_row(self.trial.name, rule["collective"], at, rule["algorithm"], "ran" if outcomes[-1] else f"DID NOT RUN: {line}")
        return bool(outcomes) and all(outcomes)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", default="", help="only the trials whose name starts with this")
    arguments.add_argument("--prefixes", type=Path, help="keep the conda-forge environments here")
    options = arguments.parse_args()
    print_header(f"Both sides of each crossover, on {RANKS} ranks.", ["Library", "Collective", "Bytes", "Rule", "By its traffic"])
    with tempfile.TemporaryDirectory() as work:
        passed = [Check(Collcast(options.build), trial, Path(work), options.prefixes or Path(work)).run()
                  for trial in TRIALS if trial.name.startswith(options.only)]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
