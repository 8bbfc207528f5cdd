#!/usr/bin/env python3
"""`tune -- PROGRAM` on the testbed, held against plain runs with and without its table, and against `whatif --tune`.

For another MPI library, set MPIRUN to its launcher and put its libraries on LD_LIBRARY_PATH."""

import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from common import Collcast, median, parser, percent, print_header, print_row, testbed, verdict

MELT = """units lj
lattice fcc 0.8442
region box block 0 10 0 10 0 10
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 1 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix move all nvt temp 1.44 1.44 0.5
thermo 50
run 200
"""


def timed(command: list[str], result: str, environment: dict[str, str]) -> tuple[float, str]:
    """The seconds of one run, and the last number that `result` finds in its output."""
    start = time.perf_counter()
    done = subprocess.run(command, env={**os.environ, **environment}, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, re.findall(result, done.stdout, re.M)[-1]


def in_turns(ways: dict[str, tuple[list[str], dict[str, str]]], result: str, rounds: int) -> dict[str, float]:
    """Prints each way's times and results, and returns the medians."""
    runs: dict[str, list[tuple[float, str]]] = {name: [] for name in ways}
    for turn in range(rounds):
        for name, (command, environment) in list(ways.items())[::1 if turn % 2 == 0 else -1]:
            runs[name].append(timed(command, result, environment))
    print_header("Plain runs, in turns.", ["Run", "Median, s", "Least", "Most", "Results"])
    medians = {}
    for name, outcomes in runs.items():
        seconds = [outcome[0] for outcome in outcomes]
        medians[name] = median(seconds)
        print_row(name, *(f"{value:.2f}" for value in (medians[name], min(seconds), max(seconds))), ", ".join({outcome[1] for outcome in outcomes}))
    return medians


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("program", choices=["pw", "lammps"])
    arguments.add_argument("--nodes", type=int, default=6)
    arguments.add_argument("--ppn", type=int, default=1)
    arguments.add_argument("--budget", type=float, default=280, help="seconds for tune")
    arguments.add_argument("--rounds", type=int, default=5, help="of plain runs")
    arguments.add_argument("--overhead", action="store_true", help="time the profiler in place of tuning")
    arguments.add_argument("--keep", type=Path, help="a folder for the table, the machine and the profile")
    options = arguments.parse_args()
    collcast = Collcast(options.build)
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch, testbed(options.shared, options.nodes) as script:
        work = options.keep or Path(scratch)
        os.chdir(work)
        Path("melt.in").write_text(MELT)
        program, result = {
            "pw": (["pw.x", "-nd", "1", "-in", str(options.shared / "testbed/applications/silicon.in")], r"^! +total energy += +(\S+)"),
            "lammps": (["lmp", "-in", "melt.in", "-log", "none"], r"^ +200 +\S+ +(\S+)")}[options.program]
        launcher = [script, "run", "--ppn", str(options.ppn), "--"]
        launch = ["--launcher", " ".join(launcher)]
        if options.overhead:
            profile = [str(collcast.path), "profile", *launch, "-o", "profile.csv"]
            medians = in_turns({"untouched": (launcher + program, {}), "profile --no-wait": ([*profile, "--no-wait", "--", *program], {}),
                                "profile": ([*profile, "--", *program], {})}, result, options.rounds)
            print("\n" + "; ".join(f"{name} adds {percent(seconds / medians['untouched'] - 1)}" for name, seconds in list(medians.items())[1:]))
            return

        start = time.perf_counter()
        tuned = json.loads(subprocess.run(
            [collcast.path, "tune", *launch, "--format", "openmpi", "--budget", str(options.budget), "--save-machine", "machine.json", "--save-profile", "profile.csv",
             "-o", "rules.conf", "--json", "--", *program], stdout=subprocess.PIPE, check=True).stdout)
        Path("tune.json").write_text(json.dumps(tuned))
        print(f"tune took {time.perf_counter() - start:.0f} s: {tuned['verdict']}; {tuned['application']}")
        medians = in_turns({"default": (launcher + program, {}), "table": (launcher + program, tuned["environment"])}, result, options.rounds)
        speedup = medians["default"] / medians["table"]
        forecast = collcast("whatif", "machine.json", "profile.csv", "--tune")
        error = forecast["speedup"] / speedup - 1
        print(f"\nSpeed-up {speedup:.3f}×. whatif --tune: {forecast['speedup']:.3f}× ({forecast['speedup_low']:.3f} to "
              f"{forecast['speedup_high']:.3f}), off by {percent(error)} ({verdict(abs(error) <= 0.1)}).")


if __name__ == "__main__":
    main()
