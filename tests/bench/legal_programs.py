#!/usr/bin/env python3
"""Runs tests/mpi/legal_programs.c in real libraries, under every algorithm and segment size that a table can name."""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from common import ROOT, Json, parser, print_header, print_row
from mpis import INTEL, MPICH_4, MPICH_5, OPEN_MPI_4, OPEN_MPI_5, Mpi

RANKS = 5
KINDS = ["plain", "derived", "ordered", "mixed", "ignored"]
# The kinds of program that each word of --assume rules out.
RULED_OUT: dict[str, list[str]] = {"": [], "commutative": ["ordered"], "same-datatypes": ["mixed", "ignored"]}


@dataclass
class Target:
    name: str
    mpi: Mpi
    library: str = ""
    environment: dict[str, str] = field(default_factory=dict)


TARGETS = [
    Target("openmpi-4", OPEN_MPI_4),
    # With no table at all, its device crashes on a long in-place Reduce to a root other than 0.
    Target("mpich-4", MPICH_4, environment={"MPIR_CVAR_REDUCE_DEVICE_COLLECTIVE": "0"}),
    Target("openmpi-5", OPEN_MPI_5),
    Target("ucc", OPEN_MPI_5, "ucc", {"OMPI_MCA_coll_ucc_enable": "1", "OMPI_MCA_coll_ucc_priority": "100", "UCC_TLS": "ucp,self", "UCX_TLS": "sm,self"}),
    Target("mpich-5", MPICH_5),
    # With no table at all, its Reduce gives wrong values for datatypes with gaps.
    Target("intel", INTEL, environment={"I_MPI_FABRICS": "shm", "I_MPI_ADJUST_REDUCE": "2"}),
]


class Suite:
    def __init__(self, target: Target, build: Path, prefixes: Path, work: Path) -> None:
        self.target = target
        self.program = work / "legal_programs"
        target.mpi.install(prefixes)
        target.mpi.compile(prefixes, ROOT / "tests/mpi/legal_programs.c", self.program, ["-O2"])
        self.environment = {**target.mpi.environment(prefixes), **target.environment}
        libmpi = re.findall(r"libmpi(?:ch)?\.so\.12 => (\S+)", subprocess.check_output(["ldd", self.program], text=True))
        tables = json.loads(subprocess.check_output([build / "collcast-forced-tables", target.library or target.mpi.library, work, *libmpi]))
        self.together: list[Json] = tables["together"]
        self.alone: list[Json] = tables["alone"]

    def fault(self, table: Json, kinds: list[str], switch: str = "environment", hang_s: int = 30) -> str:
        """What went wrong under the table, or under the variables that force its choices; empty if nothing did."""
        # The longest call is cut into several segments, of which the last is short.
        long_count = max([4000, *(choice["segment_bytes"] // 8 * (RANKS if choice["algorithm"] == "segmented_ring" else 2)
                                  for choice in table["choices"])]) + 1001
        collectives = ",".join(choice["collective"] for choice in table["choices"])
        done = subprocess.run([*self.target.mpi.launcher.split(), "-n", str(RANKS), self.program, collectives, ",".join(kinds), str(long_count), str(hang_s)],
                              env={**self.environment, **table[switch]}, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300, check=False)
        if done.returncode == 0 and re.search(r"^[1-9]\d* calls were right", done.stdout, re.M):
            return ""
        return str((re.findall("FAILED: .*", done.stdout) or [done.stderr[:300] or "no output"])[0])

    def fault_in_admitted_programs(self, table: Json, switch: str = "environment") -> str:
        """Forcing reads no argument of a call, so it assumes only what its algorithms do."""
        words = [table["assumes"]] if switch == "environment" else [choice["assumes"] for choice in table["choices"]]
        return self.fault(table, [kind for kind in KINDS if all(kind not in RULED_OUT[word] for word in words)], switch)

    def fault_in_excluded_programs(self, table: Json) -> str:
        """Where the algorithm itself assumes nothing, it is the library's reading of the rules that does."""
        kind = (RULED_OUT[table["choices"][0]["assumes"]] or ["ignored"])[0]
        return self.fault(table, [kind], hang_s=2)


def title_of(table: Json) -> str:
    return "; ".join(f"{choice['collective']} {choice['text']}" for choice in table["choices"])


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("--only", default="", help="only the libraries whose name starts with this")
    arguments.add_argument("--prefixes", type=Path, help="keep the conda-forge environments here")
    options = arguments.parse_args()
    print_header(f"Choices under which the programs are right, on {RANKS} ranks of one machine.",
                 ["Library", "Named by default", "Right in all", "Need --assume", "Right where that holds", "Wrong where it does not"])
    surprises = []
    for target in (each for each in TARGETS if each.name.startswith(options.only)):
        with tempfile.TemporaryDirectory() as work:
            suite = Suite(target, options.build, options.prefixes or Path(work), Path(work))
            named, right = [0, 0], [0, 0]
            for table in suite.together:
                fault = suite.fault_in_admitted_programs(table) or suite.fault_in_admitted_programs(table, "forcing")
                named[bool(table["assumes"])] += len(table["choices"])
                right[bool(table["assumes"])] += 0 if fault else len(table["choices"])
                surprises += [f"{target.name}: {title_of(table)}: {fault}"] if fault else []
            harmless = [f"{target.name}: {title_of(table)}: broke nothing" for table in suite.alone
                        if not suite.fault_in_excluded_programs(table).startswith("FAILED")]
            surprises += harmless
            print_row(target.name, named[0], right[0], named[1], right[1], len(suite.alone) - len(harmless))
    print(*surprises, sep="\n")
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
