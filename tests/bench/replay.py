#!/usr/bin/env python3
"""`whatif` on a trace and on a profile, held against real runs on the testbed.

Each program is traced once at 100 Mbit/s, and forecast for other links. With --work, what was measured there before is used again."""

import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from applications import MELT
from common import ROOT, Collcast, Json, median, parser, percent, print_header, print_row, testbed, verdict

PATTERNS = ["halo", "sort", "train", "transpose"]
# The testbed's rate and settings, and the options that describe them.
NETWORKS: dict[str, tuple[str, dict[str, str], list[object]]] = {
    "100 Mbit/s": ("100mbit", {}, []),
    "50 Mbit/s": ("50mbit", {}, ["--bandwidth-scale", 0.5]),
    "200 Mbit/s": ("200mbit", {}, ["--bandwidth-scale", 2]),
    "racks": ("100mbit", {"RACK": "3", "UPLINK": "50mbit"}, ["--fat-tree", 4, "--oversubscription", 6])}
TRACED = "100 Mbit/s"


class Study:
    def __init__(self, collcast: Collcast, shared: Path, work: Path, programs: list[str], rounds: int) -> None:
        self.collcast, self.shared, self.work, self.programs, self.rounds = collcast, shared, work, programs, rounds
        self.log = work / "runs.json"
        self.runs: dict[str, list[tuple[float, str]]] = json.loads(self.log.read_text()) if self.log.exists() else {}
        subprocess.run(["mpicc", "-O2", ROOT / "tests" / "mpi" / "patterns.c", "-o", "patterns"], check=True)
        Path("melt.in").write_text(MELT)
        if "hpcc" in programs:
            example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
            Path("hpccinf.txt").write_text(re.sub(r"2( +Qs)", r"3\1", re.sub(r"1000( +Ns)", r"600\1", example)))

    def command(self, program: str) -> list[str]:
        real = {"pw": ["pw.x", "-nd", "1", "-in", str(self.shared / "testbed" / "applications" / "silicon.in")],
                "lammps": ["lmp", "-in", "melt.in", "-log", "none"], "hpcc": ["hpcc"]}
        return real.get(program, ["./patterns", program])

    def run(self, key: str, command: list[str], start_s: float) -> None:
        """Keeps the loop's time if the program prints it, or else that of the launch less `start_s`; and its result."""
        start = time.perf_counter()
        output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout
        seconds = time.perf_counter() - start - start_s
        loop = re.search(r"loop (\S+) s", output)
        results = re.findall(r"checksum (\S+)|^!.*= +(\S+) Ry|^ +200 +(\S+)", output, re.M)
        self.runs.setdefault(key, []).append((float(loop[1]) if loop else seconds, "".join(results[-1]) if results else ""))
        self.log.write_text(json.dumps(self.runs))

    def networks_of(self, program: str) -> list[str]:
        return [name for name in NETWORKS if program in PATTERNS or name != "racks"]

    def measure(self, network: str) -> None:
        rate, settings, _ = NETWORKS[network]
        missing = [each for each in self.programs if network in self.networks_of(each) and len(self.runs.get(f"{each} {network}", [])) < self.rounds]
        if not missing:
            return
        os.environ.update(settings)
        with testbed(self.shared, 6, rate) as script:
            launcher = [script, "run", "--"]
            if network == TRACED and not Path("machine.json").exists():
                self.collcast("probe", "--launcher", " ".join([script, "run", "-np", "2", "--"]), "--budget", 30, "-o", "probe.json")
                self.collcast("fit", "probe.json", "-o", "machine.json")
            start = time.perf_counter()
            subprocess.run([*launcher, "./patterns", "halo", "0"], stdout=subprocess.DEVNULL, check=True)
            start_s = time.perf_counter() - start
            for program in missing:
                while len(self.runs.get(f"{program} {network}", [])) < self.rounds:
                    self.run(f"{program} {network}", launcher + self.command(program), start_s)
                    if network == TRACED:
                        self.run(f"{program} traced", [str(self.collcast.path), "profile", "--launcher", " ".join(launcher), "-o", f"{program}.csv",
                                                       "--trace", f"{program}.trace", "--", *self.command(program)], start_s)
        for name in settings:
            del os.environ[name]

    def seconds(self, key: str) -> float:
        return median(seconds for seconds, _ in self.runs[key])

    def whatif(self, file: str, network: str) -> Json:
        return self.collcast("whatif", "machine.json", file, *NETWORKS[network][2])

    def report(self) -> None:
        print_header("Replay on the machine that was traced.", ["Program", "Events", "Traced, s", "Replay is off by", "Tracing adds", "Results", "Latest rank"])
        for program in self.programs:
            reply = self.whatif(f"{program}.trace", TRACED)
            results = {result for key in (f"{program} {TRACED}", f"{program} traced") for _, result in self.runs[key]}
            print_row(program, reply["events"], f"{reply['measured_us'] / 1e6:.2f}", percent(reply["replayed_us"] / reply["measured_us"] - 1),
                      percent(self.seconds(f"{program} traced") / self.seconds(f"{program} {TRACED}") - 1), "alike" if len(results) == 1 else "DIFFER",
                      reply["late_ranks"][0]["rank"] if reply["late_ranks"] else "-")
        print_header("Forecasts for other links.", ["Program", "Links", "Real, s", "Forecast", "Error", "Inside", "Real speed-up", "Forecast", "Error",
                                                    "From the profile", "Inside"])
        errors, inside = [], 0
        for program in self.programs:
            for network in self.networks_of(program)[1:]:
                real_s, trace, profile = self.seconds(f"{program} {network}"), self.whatif(f"{program}.trace", network), self.whatif(f"{program}.csv", network)
                speedup, error = self.seconds(f"{program} {TRACED}") / real_s, trace["run_us"] / 1e6 / real_s - 1
                holds = trace["run_low_us"] <= 1e6 * real_s <= trace["run_high_us"]
                if program in PATTERNS:
                    errors.append(abs(error))
                    inside += holds
                print_row(program, network, f"{real_s:.2f}", f"{trace['run_us'] / 1e6:.2f}", percent(error), holds, f"{speedup:.2f}", f"{trace['speedup']:.2f}",
                          percent(trace["speedup"] / speedup - 1), f"{profile['speedup_low']:.2f} to {profile['speedup_high']:.2f}",
                          profile["speedup_low"] <= speedup <= profile["speedup_high"])
        if errors:
            print(f"\nThe patterns: {percent(median(errors))} in the median ({verdict(median(errors) <= 0.05)}), {percent(max(errors))} at worst "
                  f"({verdict(max(errors) <= 0.12)}), {inside} of {len(errors)} inside their intervals ({verdict(6 * inside >= 5 * len(errors))}).")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("programs", nargs="*", default=PATTERNS, help=f"of {', '.join(PATTERNS)}, pw, hpcc and lammps")
    arguments.add_argument("--rounds", type=int, default=3)
    arguments.add_argument("--work", type=Path)
    options = arguments.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    collcast, shared = Collcast(options.build.resolve()), options.shared.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(options.work or scratch)
        study = Study(collcast, shared, Path.cwd(), options.programs, options.rounds)
        for network in NETWORKS:
            study.measure(network)
        study.report()


if __name__ == "__main__":
    main()
