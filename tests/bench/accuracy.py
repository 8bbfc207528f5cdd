#!/usr/bin/env python3
"""Forecasts from collcast's own probes: ping-pong on this machine, and collectives on the testbed."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import (Collcast, Json, error_of, median, parser, percent, print_header, print_row,
                    testbed, verdict, write_measurements)

TRANSPORTS = {"shared memory": "", "loopback TCP": "--mca btl self,tcp --mca btl_tcp_if_include lo"}
FORMS = [("textbook α+nβ", "alpha-beta", False), ("α+nβ, one line", "alpha-beta", True), ("LogGP, one line", "loggp", True),
         ("α+nβ", "alpha-beta", False), ("LogGP", "loggp", False), ("Send/Recv", "sendrecv", False)]


def textbook_line(measurements: Path) -> str:
    """α is the time of the smallest message, and β the slope over the last doubling."""
    times = {row["bytes"]: 1e3 * row["time_us"] for row in json.loads(measurements.read_text())["measurements"]
             if row["kind"] == "pingpong"}
    largest = max(times)
    half = max(size for size in times if size <= largest / 2)
    return f"alpha={times[min(times)]},beta={(times[largest] - times[half]) / (largest - half)}"


class Study:
    def __init__(self, collcast: Collcast, work: Path) -> None:
        self.collcast = collcast
        self.work = work

    def probe(self, name: str, launcher: str, *arguments: str) -> Path:
        path = self.work / f"{name}.json"
        if not path.exists():
            self.collcast("probe", "--launcher", launcher, *arguments, "-o", path)
        return path

    def judge(self, fitted: Path, judged: Path) -> list[list[Json]]:
        """The comparisons under each of FORMS."""
        results = []
        machine = self.work / "machine.json"
        for name, model, one_line in FORMS:
            if name.startswith("textbook"):
                self.collcast("machine", "--alpha-beta", textbook_line(fitted), "-o", machine)
            else:
                self.collcast("fit", fitted, *(["--segments", 1] if one_line else []), "-o", machine)
            results.append(self.collcast("validate", machine, judged, "--model", model)["comparisons"])
        return results

    def pingpong(self) -> None:
        print_header("Ping-pong on this machine: median error on every other size, fitted on the rest.",
                     ["Transport", "Sizes", *(form[0] for form in FORMS), "≤ 4%"])
        for name, flags in TRANSPORTS.items():
            document = json.loads(self.probe(name.split()[-1], f"mpirun -np 2 {flags}").read_text())
            rows = document["measurements"]
            unseen = [row for row in rows if row["kind"] == "pingpong"][1:-1:2]
            sizes = {row["bytes"] for row in unseen}
            seen = [row for row in rows if row["bytes"] not in sizes or row["kind"] == "eager_limit"]
            results = self.judge(write_measurements(self.work / "seen.json", seen, document),
                                 write_measurements(self.work / "unseen.json", unseen))
            errors = [median(map(error_of, each)) for each in results]
            print_row(name, len(unseen), *map(percent, errors), verdict(errors[-1] <= 0.04))

    def collectives(self, script: str, flag: str, target: float) -> None:
        messages = self.probe(f"messages{flag}", f"{script} run {flag} -np 2 --")
        calls = self.probe(f"calls{flag}", f"{script} run {flag} --", "--no-point-to-point", "--collectives", "allreduce,reduce",
                           "--ranks", "4,6,8", "--bytes", "16K,32K,128K:512K", "--budget", "90")
        results = self.judge(messages, calls)
        print_header(f"Testbed, {flag or 'default protocol'}: median error on 4, 6 and 8 nodes, from point-to-point probes alone.",
                     ["128 to 512 KiB", *(form[0] for form in FORMS)])

        def report(label: str, test: Callable[[Json], bool]) -> float:
            errors = [median(error_of(each) for each in result if test(each)) for result in results]
            print_row(label, *map(percent, errors))
            return errors[-1]

        def is_long(each: Json) -> bool:
            return bool(each["bytes"] >= 64 * 1024)

        def long_calls_of(name: tuple[str, str]) -> Callable[[Json], bool]:
            return lambda each: is_long(each) and (each["kind"], each["algorithm"]) == name

        names = sorted({(each["kind"], each["algorithm"]) for each in results[0]})
        worst = max(report(" ".join(name), long_calls_of(name)) for name in names)
        overall = report("**all long messages**", is_long)
        report("all, 16 and 32 KiB", lambda each: not is_long(each))
        print(f"\nSend/Recv: median ≤ {percent(target)} {verdict(overall <= target)}; "
              f"worst algorithm {percent(worst)}, ≤ 20% {verdict(worst <= 0.2)}.")

    def launches(self) -> None:
        print_header("Two ranks in shared memory: Reduce and Allreduce in five launches.",
                     ["Launch", "Median error, from its messages alone", "Inside the intervals of a fit to the launch before"])
        machine = self.work / "machine.json"
        for launch in range(5):
            timings = self.probe(f"launch{launch}", "mpirun -np 2", "--quick", "--budget", "8", "--collectives", "reduce,allreduce")
            inside = self.collcast("validate", machine, timings, "--keep", "collectives")["coverage"] if launch > 0 else None
            self.collcast("fit", timings, "--keep", "messages", "-o", machine)
            print_row(launch + 1, percent(self.collcast("validate", machine, timings, "--keep", "collectives")["median_error"]), percent(inside))
            self.collcast("fit", timings, "-o", machine)

    def latency(self, script: str) -> None:
        messages = self.probe("delayed-messages", f"{script} run -np 2 --", "--quick", "--budget", "40")
        calls = self.probe("delayed-calls", f"{script} run --", "--no-point-to-point", "--collectives", "allreduce,reduce", "--ranks", "3,4,6",
                           "--bytes", "8,512,4K", "--budget", "90")
        result = self.judge(messages, calls)[-1]
        print_header("Testbed with 1 ms on each link: median error from 8 B to 4 KiB, from point-to-point probes alone.", ["Algorithm", "3 nodes", "4", "6"])
        for name in sorted({(each["kind"], each["algorithm"]) for each in result}):
            own = [each for each in result if (each["kind"], each["algorithm"]) == name]
            print_row(" ".join(name), *(percent(median(error_of(each) for each in own if each["ranks"] == nodes)) for nodes in (3, 4, 6)))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--keep", type=Path, help="keep the measurements here, and reuse those that are there")
    arguments.add_argument("part", nargs="?", choices=["bandwidth", "launches", "latency"], default="bandwidth")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as work:
        study = Study(Collcast(options.build), options.keep or Path(work))
        if options.part == "launches":
            study.launches()
        elif options.part == "latency":
            os.environ["DELAY"] = "1"
            with testbed(options.shared, 6) as script:
                study.latency(script)
        else:
            study.pingpong()
            with testbed(options.shared, 8) as script:
                study.collectives(script, "--eager", 0.03)
                study.collectives(script, "", 0.08)


if __name__ == "__main__":
    main()
