#!/usr/bin/env python3
"""How each command's time and memory grow when its job is made ten times as large."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import Collcast, measure, parser, print_header, print_row, write_measurements

Arguments = list[object]


def jobs(work: Path) -> dict[str, tuple[int, Callable[[int], Arguments]]]:
    """For each, a size at the upper end of usual, and the command for any size."""

    def write(head: str, count: int, line: Callable[[int], str]) -> Path:
        (work / "input").write_text(head + "\n" + "".join(line(index) + "\n" for index in range(count)))
        return work / "input"

    def pingpong(count: int) -> Path:
        return write("bytes,time_us", count, lambda index: f"{1 + 37 * index},{(2 + index / 200) * (1 + index % 7 / 200)}")

    def calls(count: int) -> Path:
        return write("collective,algorithm,ranks,bytes,time_us", count,
                     lambda index: f"allreduce,{('ring', 'rabenseifner')[index % 2]},{8 << index % 3},{1024 + 64 * index},{20 + index / 50}")

    def noted(count: int) -> Path:
        row = {"kind": "pingpong", "bytes": 8, "time_us": 1.5}
        return write_measurements(work / "input", [row] * count, {"warnings": [f"warning {index}" for index in range(count // 2)]})

    def tree(count: int) -> Path:
        leaf: dict[str, object] = {"algorithm=MPIR_Bcast_intra_binomial": {}}
        whole = {f"collective={name}": {"comm_type=intra": {**{f"avg_msg_size<={8 * size}": leaf for size in range(count // 44)}, "avg_msg_size=any": leaf}}
                 for name in ["bcast", "reduce", "allreduce", *range(41)]}
        return write(json.dumps(whole), 0, str)

    allreduce: Arguments = ["--collective", "allreduce", "--ppn", 8]
    return {
        "import: rows of an OSU log": (50_000, lambda count: [
            "import", write("# OSU MPI Latency Test\n# Size Latency (us)", count, lambda index: f"{index} 1.50"), "-o", work / "output"]),
        "import: rows of CSV": (50_000, lambda count: ["import", pingpong(count), "-o", work / "output"]),
        "import: rows and warnings of JSON": (20_000, lambda count: ["import", noted(count), "-o", work / "output"]),
        "fit: sizes of a ping-pong": (2000, lambda count: ["fit", pingpong(count)]),
        "fit: calls": (1000, lambda count: ["fit", calls(count)]),
        "validate: calls": (3000, lambda count: ["validate", "hdr", calls(count)]),
        "diagnose: calls": (1000, lambda count: ["diagnose", calls(count), "--ppn", 1]),
        "predict: ranks": (10_000, lambda count: ["predict", "hdr", *allreduce, "--ranks", count, "--bytes", "1MiB"]),
        "predict: sizes": (200, lambda count: [
            "predict", "hdr", *allreduce, "--ranks", 64, "--bytes", ",".join(str(512 * (size + 1)) for size in range(count))]),
        "schedule: ranks of a tree": (20_000, lambda count: [
            "schedule", "--collective", "bcast", "--algorithm", "binomial", "--ranks", count, "--bytes", 8]),
        "select: ranks": (400, lambda count: ["select", "hdr", "--ranks", count, "--ppn", 8]),
        "audit: Open MPI's rules": (400, lambda count: [
            "audit", "hdr", write(f"1 2 1 1 {count}", count, lambda index: f"{64 * index} {3 + index % 2} 0 0")]),
        "audit: MPICH's rules": (2000, lambda count: ["audit", tree(count)]),
        "whatif: entries": (100, lambda count: [
            "whatif", "hdr", write("collective,bytes,ranks,time_s", count, lambda index: f"allreduce,{8 + 8 * index},64,1"), "--in-network", "sharp-v2"]),
        "report: timings": (10_000, lambda count: ["report", "hdr", pingpong(count)]),
    }


def main() -> None:
    collcast = Collcast(parser(__doc__).parse_args().build)
    print_header("Growth.", ["Job", "Size", "Seconds", "MiB", "Time at ten times the size", "Memory"])
    with tempfile.TemporaryDirectory() as folder:
        for title, (size, arguments) in jobs(Path(folder)).items():
            (seconds, memory), (more_seconds, more_memory) = (measure([collcast.path, *arguments(count)], runs=2) for count in (size, 10 * size))
            print_row(title, f"{size:,}", f"{seconds:.2f}", f"{memory:.0f}", f"{more_seconds / seconds:.1f}×", f"{more_memory / memory:.1f}×")


if __name__ == "__main__":
    main()
