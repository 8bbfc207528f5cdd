"""The real MPI libraries that tests and benchmarks run under: Debian's, and conda-forge's.

As a script, it installs those that the tests use if they are there, in the folder that is given."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

OPEN_MPI_OPTIONS = "--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"


@dataclass(frozen=True)
class Mpi:
    name: str
    library: str  # As `--library` has it.
    launcher: str
    packages: str = ""  # From conda-forge. Without any, it is the system's.
    compiler_suffix: str = ""  # Of the system's mpicc and mpicxx.

    def prefix(self, prefixes: Path) -> Path:
        return prefixes / self.name

    def install(self, prefixes: Path) -> None:
        if self.packages and not self.prefix(prefixes).exists():
            subprocess.run(["micromamba", "create", "-qy", "-p", self.prefix(prefixes), "-c", "conda-forge", *self.packages.split()], check=True)

    def environment(self, prefixes: Path) -> dict[str, str]:
        if not self.packages:
            return dict(os.environ)
        prefix = self.prefix(prefixes)
        return {**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}", "I_MPI_ROOT": str(prefix), "FI_PROVIDER_PATH": f"{prefix}/lib"}

    def compile(self, prefixes: Path, source: Path, program: Path, flags: Sequence[str] = ()) -> None:
        is_c = source.suffix == ".c"
        if not self.packages:
            subprocess.run([("mpicc" if is_c else "mpicxx") + self.compiler_suffix, *flags, source, "-o", program], check=True)
            return
        prefix = self.prefix(prefixes)
        library = [f"-I{prefix}/include", "-lmpi"]
        if not (prefix / "include/mpi.h").exists():  # Intel's runtime has no headers, but shares MPICH's ABI.
            library = ["-l:libmpi.so.12", *subprocess.check_output(["pkg-config", "--cflags", "mpich"], text=True).split()]
        subprocess.run(["gcc" if is_c else "g++", *flags, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", source, f"-L{prefix}/lib",
                        f"-Wl,--disable-new-dtags,-rpath,{prefix}/lib", *library, "-o", program], check=True)


OPEN_MPI_4 = Mpi("openmpi-4", "openmpi:4.1", f"mpirun.openmpi {OPEN_MPI_OPTIONS}", compiler_suffix=".openmpi")
MPICH_4 = Mpi("mpich-4", "mpich:4.0", "mpiexec.mpich", compiler_suffix=".mpich")
OPEN_MPI_5 = Mpi("openmpi-5", "openmpi:5.0", f"mpirun {OPEN_MPI_OPTIONS} --mca btl_tcp_if_include lo", "openmpi=5 mpi4py")
MPICH_5 = Mpi("mpich-5", "mpich:5.0", "mpiexec", "mpich=5 mpi4py")
MPICH_3 = Mpi("mpich-3", "mpich:3.4", "mpiexec", "mpich=3.4 mpi4py>=4")
INTEL = Mpi("intel", "intel", "mpiexec", "impi_rt")

if __name__ == "__main__":
    for each in (OPEN_MPI_5, MPICH_5, MPICH_3):
        each.install(Path(sys.argv[1]).resolve())
