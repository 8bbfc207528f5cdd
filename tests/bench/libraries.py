#!/usr/bin/env python3
"""Loads tables into real MPI libraries, and tells from each rank's TCP traffic which algorithm ran."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from common import ROOT, Collcast, Json, parser, print_header, print_row

RANKS = 4
OPEN_MPI_5 = "mpirun --allow-run-as-root --oversubscribe --mca mpi_yield_when_idle 1 --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo"
MPICH_OVER_TCP = {"MPIR_CVAR_NOLOCAL": "1", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}


@dataclass
class Trial:
    name: str
    table_format: str
    library: str
    collectives: str
    launcher: str
    packages: str = ""  # From conda-forge.
    environment: dict[str, str] = field(default_factory=dict)


TRIALS = [
    Trial("system-mpich", "mpich", "mpich:4.0", "allreduce,reduce,bcast,alltoall", "mpiexec.mpich", "", MPICH_OVER_TCP),
    Trial("openmpi-5", "openmpi", "openmpi:5.0", "allreduce,reduce,bcast,alltoall", OPEN_MPI_5, "openmpi=5"),
    Trial("openmpi-5-v2", "openmpi-v2", "openmpi:5.0", "allreduce,reduce,bcast,alltoall", OPEN_MPI_5, "openmpi=5"),
    Trial("ucc", "ucc", "ucc", "allreduce,reduce", OPEN_MPI_5 + " --mca coll_ucc_enable 1 --mca coll_ucc_priority 100", "openmpi=5",
          {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo", "UCC_TLS": "ucp,self"}),
    Trial("intel", "intel", "intel", "allreduce,reduce,bcast", "mpiexec", "impi_rt",
          {"I_MPI_FABRICS": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "I_MPI_WAIT_MODE": "1"}),
]


def build_counter(packages: str, prefixes: Path, program: Path) -> dict[str, str]:
    """Compiles sent_bytes with the library in `packages`, or else the system's MPICH, and gives the environment that runs it."""
    environment = dict(os.environ)
    compiler = ["mpicxx.mpich"]
    if packages:
        prefix = prefixes / packages.replace("=", "-")
        if not prefix.exists():
            subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", packages], check=True)
        environment.update(PATH=f"{prefix}/bin:{os.environ['PATH']}", LD_LIBRARY_PATH=f"{prefix}/lib", I_MPI_ROOT=str(prefix),
                           FI_PROVIDER_PATH=f"{prefix}/lib")
        compiler = ["g++", f"-I{prefix}/include", f"-L{prefix}/lib", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", "-Wl,--no-as-needed", "-lmpi"]
        if not (prefix / "include/mpi.h").exists():  # Intel's runtime has no headers, but shares MPICH's ABI.
            compiler[-1:] = ["-l:libmpi.so.12", *subprocess.check_output(["pkg-config", "--cflags", "mpich"], text=True).split()]
    subprocess.run([*compiler, "-std=c++20", "-rdynamic", ROOT / "tests/mpi/sent_bytes.cpp", "-o", program], env=environment, check=True)
    return environment


class Check:
    def __init__(self, collcast: Collcast, trial: Trial, work: Path, prefixes: Path) -> None:
        self.collcast = collcast
        self.trial = trial
        self.work = work
        self.environment = {**build_counter(trial.packages, prefixes, work / "sent_bytes"), **trial.environment}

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
                              "--collectives", self.trial.collectives, "--bytes", "4K:1M", "--min-gain", 0, "-o", self.work / "table")
        outcomes = []
        for below, above in zip(table["rules"], table["rules"][1:]):
            size = above["from_bytes"]
            if size == 0 or self.expected(below, size) == self.expected(above, size):
                continue
            output = subprocess.run([*self.trial.launcher.split(), "-n", str(RANKS), self.work / "sent_bytes", above["collective"], str(size - 8), str(size)],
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
