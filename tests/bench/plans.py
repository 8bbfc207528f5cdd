#!/usr/bin/env python3
"""Programs under the plans that `tune` finds for them on the testbed, and what `whatif` foretold."""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from common import ROOT, Collcast, median, parser, percent, print_header, print_row, testbed, verdict

# The program, the nodes, the testbed's own options, and the speed-up to reach.
CASES: dict[str, tuple[str, int, list[str], float]] = {
    "train": ("train", 6, [], 2.5),
    "transpose": ("transpose", 6, [], 2.3),
    "halo": ("halo", 6, [], 0.97),
    "sort": ("sort", 6, [], 0.97),
    "cyclic": ("transpose", 4, ["--ppn", "3", "--map-by", "node"], 1.5 * 1.7),
    "pw": ("pw", 6, [], 1.3)}


def timed(command: list[object], start_s: float) -> tuple[float, str]:
    """The loop's time if the program prints it, or else that of the launch less `start_s`; and its result."""
    start = time.perf_counter()
    output = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout
    seconds = time.perf_counter() - start - start_s
    loop = re.search(r"loop (\S+) s", output)
    return float(loop[1]) if loop else seconds, "".join(re.findall(r"checksum (\S+)|^!.*= +(\S+) Ry", output, re.M)[-1])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("cases", nargs="*", default=list(CASES), help=f"of {', '.join(CASES)}")
    arguments.add_argument("--runs", default="1", help="as tune takes it")
    arguments.add_argument("--rounds", type=int, default=3)
    arguments.add_argument("--prefix", type=Path, help="another Open MPI, in place of the system's")
    arguments.add_argument("--probe", type=Path, help="collcast-probe, built with that one")
    arguments.add_argument("--work", type=Path, help="keep the plans and traces here")
    options = arguments.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OMPI_CC="gcc", OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    collcast, shared = Collcast(options.build.resolve()), options.shared.resolve()
    probe = ["--probe", options.probe.resolve()] if options.probe else []
    compiler: list[str] = ["mpicc"]
    if options.prefix:
        os.environ["MPIRUN"] = str(options.prefix.resolve() / "bin" / "mpirun")
        compiler = [str(options.prefix.resolve() / "bin" / "mpicc"), f"-Wl,-rpath,{options.prefix.resolve()}/lib"]
    print_header("Speed-ups under the plan, against the untouched launch.", ["Case", "Untouched, s", "Speed-up", "Target", "Foretold", "Off by", "Results", "Rules"])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(options.work or scratch)
        subprocess.run([*compiler, "-O2", str(ROOT / "tests" / "mpi" / "patterns.c"), "-o", "patterns"], check=True)
        for name in options.cases:
            pattern, nodes, placing, target = CASES[name]
            program = ["pw.x", "-nd", "1", "-in", shared / "testbed" / "applications" / "silicon.in"] if pattern == "pw" else ["./patterns", pattern]
            with testbed(shared, nodes) as script:
                launcher = [script, "run", *placing, "--"]
                launch = ["--launcher", " ".join(launcher)]
                plan = collcast("tune", *launch, *probe, "--runs", options.runs, "--save-machine", f"{name}.machine", "-o", f"{name}.plan", program=program)
                collcast("profile", *launch, "--trace", f"{name}.trace", "-o", f"{name}.csv", program=program)
                start = time.perf_counter()
                subprocess.run([*launcher, "./patterns", "halo", "0"], stdout=subprocess.DEVNULL, check=True)
                start_s = time.perf_counter() - start
                pairs = [(timed([*launcher, *program], start_s), timed([collcast.path, "run", f"{name}.plan", *launch, "--", *program], start_s))
                         for _ in range(options.rounds)]
            before_s = median(before[0] for before, _ in pairs)
            speedup = before_s / median(after[0] for _, after in pairs)
            foretold = collcast("whatif", f"{name}.machine", f"{name}.trace", "--rules", f"{name}.plan", "--quick")["speedup"]
            print_row(name, f"{before_s:.2f}", f"{speedup:.2f}", verdict(speedup >= target), f"{foretold:.2f}", percent(foretold / speedup - 1),
                      "alike" if len({run[1] for pair in pairs for run in pair}) == 1 else "DIFFER",
                      ", ".join(sorted({f"{rule['collective']} {rule['algorithm']}" for rule in plan["rules"]})) or "none")


if __name__ == "__main__":
    main()
