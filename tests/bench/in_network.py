#!/usr/bin/env python3
"""In-network forecasts: against published curves, in the USTC study, and on the testbed."""

import csv
import re
import subprocess
import tempfile
from pathlib import Path

from common import (Collcast, Json, error_of, median, parser, percent, print_header, print_row,
                    testbed, verdict, write_measurements)

# The allocations of the published runs.
FUGAKU_SHAPES = "2x2x2,4x4x4,8x8x8,64x64,32x256"


def is_offload(row: Json) -> bool:
    return bool(row.get("algorithm", "").startswith("innetwork"))


class Study:
    def __init__(self, collcast: Collcast, shared: Path, work: Path) -> None:
        self.collcast = collcast
        self.shared = shared
        self.work = work
        self.machine = work / "machine.json"

    def judge(self, fitted: list[Json], judged: list[Json], *options: object) -> list[Json]:
        self.collcast("fit", write_measurements(self.work / "fitted.json", fitted), *options, "-o", self.machine)
        return list(self.collcast("validate", self.machine, write_measurements(self.work / "judged.json", judged))["comparisons"])

    def curve(self, name: str, rows: list[Json], *options: object) -> None:
        """Fits every other point of each algorithm, and judges on the other offloaded ones."""
        series = [sorted((row for row in rows if row["algorithm"] == algorithm), key=lambda row: (row["bytes"], row["ranks"]))
                  for algorithm in sorted({row["algorithm"] for row in rows})]
        results = self.judge([row for each in series for row in each[::2]],
                             [row for each in series for row in each[1::2] if is_offload(row)], *options)
        errors = [error_of(each) for each in results]
        print_row(name, len(errors), percent(median(errors)), percent(max(errors)), verdict(max(errors) <= 0.15))

    def published(self) -> None:
        print_header("Published curves from real hardware, fitted on every other point.", ["Curve", "Points judged", "Median error", "Worst", "All ≤ 15%"])
        folder = self.shared / "data" / "public" / "in-network"
        fugaku = [{**row, "algorithm": "innetwork_node"} for row in self.collcast("import", folder / "fugaku-4byte.csv")["measurements"]
                  if (row["algorithm"], row["bytes"]) == ("default", 4)]
        self.curve("Fugaku's barrier hardware, 8 to 8,192 nodes", fugaku, "--in-network", "fca", "--torus", FUGAKU_SHAPES)
        for name, file, algorithm in (("NVLink SHARP on 8 H100, each GPU as a node", "h100-nvls.csv", "nvls"),
                                      ("SHARP on B200, 2 to 64 nodes", "b200-sharp.csv", "collnet_direct")):
            # As plain MPI ranks, so that the switches' model is judged and not the GPUs'.
            rows = [{"kind": "allreduce", "algorithm": "innetwork_node", "ranks_per_node": 1, "bytes": int(row["bytes"]), "time_us": float(row["time_us"]),
                     "ranks": int(row["ranks"]) // (1 if algorithm == "nvls" else int(row["ranks_per_node"]))}
                    for row in csv.DictReader((folder / file).read_text().splitlines()) if row["algorithm"] == algorithm]
            self.curve(name, rows, "--in-network", "software")
        notes = (self.shared / "reference" / "in-network.md").read_text()
        sizes, switch, host = ([float(cell) for cell in re.findall(rf"^\| {title} \|(.*)\|$", notes, re.M)[0].split("|")]
                               for title in ("Bytes", "Switch, µs", "Open MPI tuned, µs"))
        tofino = [{"kind": "allreduce", "algorithm": algorithm, "ranks": 4, "ranks_per_node": 1, "bytes": int(size), "time_us": time_us,
                   "datatype": "int32", "library": "Open MPI 4.1"} for algorithm, times in (("innetwork_node", switch), ("default", host))
                  for size, time_us in zip(sizes, times)]
        # The tofino preset was set from this very curve, so the fit starts from another.
        self.curve("mpitofino, 4 nodes", tofino, "--in-network", "software")
        swept = self.collcast("predict", self.machine, "--collective", "allreduce", "--ranks", 4, "--datatype", "int32",
                              "--bytes", ",".join(str(256 * step) for step in range(1, 128)))["predictions"]
        host_us = {row["bytes"]: row["time_us"] for row in swept if row["algorithm"] == "default"}
        crossover = min(row["bytes"] for row in swept if row["algorithm"] == "innetwork_node" and row["time_us"] < host_us[row["bytes"]])
        print(f"\nOn Tofino, offload overtakes the default at {crossover} B ({verdict(1024 <= crossover <= 8192)}).")

    def long_vectors(self) -> None:
        print_header("SHARP's gain over the best host algorithm and segment size, at one rank a node (a model; Graham et al., ISC 2020, measured 2 to 5×).",
                     ["Machine", "Nodes", "1 MiB", "16 MiB", "256 MiB", "2 to 5×"])
        # The presets only assume what adding and copying cost. Leonardo's hosts, on HDR, were timed.
        timings = self.collcast("import", self.shared / "data" / "public" / "leonardo-pico" / "collectives.csv")["measurements"]
        rows = [row for row in timings if (row["kind"], row["ranks"]) == ("allreduce", 512) and row["library"].startswith("Open MPI 4.1")]
        self.collcast("fit", write_measurements(self.work / "fitted.json", rows), "-o", self.machine)
        for name, machine, preset in (("Leonardo, fitted", str(self.machine), "sharp-v2"), ("hdr", "hdr", "sharp-v2"), ("ndr", "ndr", "sharp-v3")):
            for nodes in (16, 64):
                gains = []
                for size in ("1MiB", "16MiB", "256MiB"):
                    rows = [row for segment in ("0", "64KiB", "128KiB", "256KiB", "512KiB")
                            for row in self.collcast("predict", machine, "--in-network", preset, "--collective", "allreduce", "--ranks", nodes,
                                                     "--bytes", size, "--segment-bytes", segment)["predictions"]]
                    gains.append(min(row["time_us"] for row in rows if not is_offload(row)) / min(row["time_us"] for row in rows if is_offload(row)))
                print_row(f"{name}, {preset}", nodes, *(f"{gain:.1f}×" for gain in gains), verdict(all(2 <= gain <= 5 for gain in gains)))

    def ustc(self) -> None:
        print_header("What the USTC study's gains imply, on 16 nodes of 2 × 20 ranks with the ethernet-100g preset (a model, not a measurement).",
                     ["Collective", "Reported gain", "Default on hosts", "Local phases", "Left for the switch"])
        for collective, gain in (("allreduce", 2.4), ("barrier", 3.1)):
            machine = self.collcast("machine", "ethernet-100g", "--sockets", 2, "--in-network", "ustc", "-o", self.machine)
            rows = self.collcast("predict", self.machine, "--collective", collective, "--ranks", 640, "--ppn", 40, "--bytes", 8)["predictions"]
            time_us = {row["algorithm"]: row["time_us"] for row in rows}
            device = machine["in_network"]
            local_us = time_us["innetwork_socket"] - device["engines"][0]["host_us"] - device["level_us"] - 32 * device["input_us"]
            print_row(collective, f"{gain}×", f"{time_us['default']:.1f} µs", f"{local_us:.1f} µs", f"{time_us['default'] / gain - local_us:.1f} µs")
        print(f"\nAn application gains 1.14× from 2.4× if Allreduce is {percent((1 - 1 / 1.14) / (1 - 1 / 2.4))} of its run.")

    def on_testbed(self, script: str) -> None:
        probe = self.collcast.path.with_name("collcast-probe")
        calls = ("--collectives", "allreduce", "--bytes", "64K:512K", "--launcher", f"{script} run --", "--budget", 25)
        with subprocess.Popen([script, "exec", "sw", probe, "--aggregate", "10.77.0.254:7700"], stdout=subprocess.PIPE) as aggregator:
            try:
                offload = self.collcast("probe", *calls, "--ranks", "2,4,8", "--execute", "--switch", "10.77.0.254:7700", "--algorithms", "innetwork_node")["measurements"]
            finally:
                aggregator.terminate()
        host = self.collcast("probe", *calls, "--ranks", 8, "--no-point-to-point", "--algorithms", "ring,segmented_ring,rabenseifner")["measurements"]
        messages = self.collcast("probe", "--launcher", f"{script} run -np 2 --", "--budget", 15)["measurements"]
        results = self.judge(messages + [row for row in offload if row["ranks"] < 8], host + [row for row in offload if row["ranks"] == 8], "--in-network", "software")
        print_header("Testbed: the software switch on 8 nodes, calibrated on 2 and 4.", ["Bytes", "Switch: measured, forecast", "Best host: measured, forecast", "Winner"])
        for each in filter(is_offload, results):
            others = [other for other in results if other["bytes"] == each["bytes"] and not is_offload(other)]
            measured, forecast = (min(other[key] for other in others) for key in ("measured_us", "time_us"))
            is_right = (each["measured_us"] < measured) == (each["time_us"] < forecast)
            print_row(each["bytes"], f"{each['measured_us'] / 1e3:.1f}, {each['time_us'] / 1e3:.1f} ms", f"{measured / 1e3:.1f}, {forecast / 1e3:.1f} ms", "right" if is_right else "WRONG")
        error = median(map(error_of, filter(is_offload, results)))
        print(f"\nMedian error {percent(error)} ({verdict(error <= 0.15)}).")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--no-testbed", action="store_true")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as work:
        study = Study(Collcast(options.build), options.shared, Path(work))
        study.published()
        study.long_vectors()
        study.ustc()
        if not options.no_testbed:
            with testbed(options.shared, 8) as script:
                study.on_testbed(script)


if __name__ == "__main__":
    main()
