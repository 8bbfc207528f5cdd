#!/usr/bin/env python3
"""tour.py COLLCAST: shows on two ranks of this machine what collcast is for. Its files go to the current folder."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

LAUNCHER = ["--launcher", "mpirun -np 2"]
SOLVER = ["--", "./solver"]


def collcast(command: str, *arguments: str) -> dict[str, Any]:
    done = subprocess.run([sys.argv[1], command, "--json", *arguments], capture_output=True, text=True, check=False)
    if done.returncode > 1:
        sys.exit(done.stderr)
    reply: dict[str, Any] = json.loads(done.stdout)
    return reply


def step(title: str, commands: str) -> None:
    print(f"\n{title}  (collcast {commands})", flush=True)


def in_time(time_us: float) -> str:
    return f"{time_us:.3g} µs" if time_us < 999 else f"{time_us / 1e3:.3g} ms" if time_us < 999e3 else f"{time_us / 1e6:.3g} s"


def measure() -> None:
    step("1. Measure this machine", "probe, fit")
    timings = collcast("probe", *LAUNCHER, "--quick", "--budget", "8", "--collectives", "reduce,allreduce", "-o", "timings.json")["measurements"]
    collcast("fit", "timings.json", "-o", "machine.json")
    messages = sorted((row["bytes"], row["time_us"]) for row in timings if row["kind"] == "pingpong")
    print(f"   {len(timings)} timings on two ranks. A short message takes {in_time(messages[0][1])}, and long ones go at {messages[-1][0] / messages[-1][1] / 1e3:.1f} GB/s.")


def forecast_and_check() -> None:
    step("2. Forecast calls that were not timed, then run them in a new launch", "predict, validate")
    collcast("probe", *LAUNCHER, "--quick", "--no-point-to-point", "--collectives", "reduce,allreduce", "--bytes", "24,3000,96000,768000", "-o", "check.json")
    check = collcast("validate", "machine.json", "check.json")
    for row in sorted(check["comparisons"], key=lambda row: int(row["bytes"])):
        if (row["kind"], row["algorithm"]) == ("allreduce", "default"):
            print(f"   Allreduce of {row['bytes']:>7,} B: forecast {in_time(row['time_us'])} ({in_time(row['low_us'])} to {in_time(row['high_us'])}), measured {in_time(row['measured_us'])}")
    worst = max(abs(row["time_us"] / row["measured_us"] - 1) for row in check["comparisons"])
    print(f"   Over all {len(check['comparisons'])} calls the median error is {check['median_error']:.0%} and the worst {worst:.0%}; {check['coverage']:.0%} lie inside their 90% intervals.")


def replay() -> None:
    step("3. Record a small program, and replay it in the model", "profile --trace, whatif")
    subprocess.run(["mpicc", "-O2", Path(__file__).with_name("solver.c"), "-o", "solver"], check=True)
    collcast("profile", *LAUNCHER, "-o", "profile.csv", "--trace", "run.trace", *SOLVER)
    run = collcast("whatif", "machine.json", "run.trace", "--quick")
    longest = run["critical_path"]["calls"][0]
    print(f"   It ran for {in_time(run['measured_us'])}, and the replay gives {in_time(run['replayed_us'])}, of which {longest['name']} takes {longest['time_us'] / run['replayed_us']:.0%}.")


def speed_up() -> None:
    step("4. Try other algorithms inside that program, with no change to it", "tune, run")
    tuned = collcast("tune", *LAUNCHER, "--budget", "40", "-o", "plan.json", *SOLVER)
    if tuned["proved"]:
        print(f"   Under plan.json it ran {tuned['measured_gain']:.2f}× as fast ({tuned['measured_gain_low']:.2f} to {tuned['measured_gain_high']:.2f}), in runs without and with it in turns.")
    else:
        print("   No gain was proved here, so the plan changes nothing. Gains come mostly between nodes; the README shows one.")


def main() -> None:
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    measure()
    forecast_and_check()
    replay()
    speed_up()
    collcast("report", "machine.json", "check.json", "--ranks", "2", "--ppn", "2", "-o", "report.html")
    print(f"\nThe charts are in {Path('report.html').resolve()}.\nFor the same page with controls, where you can drop your own logs: {Path(sys.argv[1]).resolve()} serve")


if __name__ == "__main__":
    main()
