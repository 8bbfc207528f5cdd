"""What the benchmarks share: running collcast, and printing tables."""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
Json = dict[str, Any]


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--build", type=Path, default=ROOT / "build")
    arguments.add_argument("--shared", type=Path, default=ROOT.parent / "shared",
                           help="the folder with data/ and testbed/")
    return arguments


class Collcast:
    def __init__(self, build: Path) -> None:
        self.path = build / "collcast"

    def __call__(self, *arguments: object, program: Sequence[object] = ()) -> Json:
        done = subprocess.run([self.path, *map(str, arguments), "--json", *(["--", *map(str, program)] if program else [])], stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        result: Json = json.loads(done.stdout)
        return result


@contextmanager
def testbed(shared: Path, nodes: int, rate: str = "100mbit") -> Iterator[str]:
    """Brings the testbed up, and gives the path of its script."""
    script = str(shared / "testbed" / "netns-cluster")
    os.environ.setdefault("CLUSTER_NAME", "bench")
    subprocess.run([script, "up", str(nodes), rate], check=True)
    try:
        yield script
    finally:
        subprocess.run([script, "down"], check=True)


def measure(command: Sequence[object], runs: int = 3) -> tuple[float, float]:
    """The best wall time in seconds, and the peak memory in MiB by GNU time, since a child of Python inherits its peak."""
    seconds, memory = [], []
    for _ in range(runs):
        start = time.perf_counter()
        done = subprocess.run(["time", "--format", "%M", *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        seconds.append(time.perf_counter() - start)
        memory.append(int(done.stderr.split()[-1]) / 1024)
    return min(seconds), max(memory)


def quantile(values: Iterable[float], fraction: float) -> float:
    ordered = sorted(values)
    position = fraction * (len(ordered) - 1)
    below = int(position)
    above = min(below + 1, len(ordered) - 1)
    return ordered[below] + (position - below) * (ordered[above] - ordered[below])


def median(values: Iterable[float]) -> float:
    return quantile(values, 0.5)


def error_of(comparison: Json) -> float:
    return float(abs(comparison["time_us"] / comparison["measured_us"] - 1))


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}%"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title: str, headings: Sequence[str]) -> None:
    print(f"\n{title}\n")
    print_row(*headings)
    print("|---" * len(headings) + "|")


def write_measurements(path: Path, rows: Iterable[Json], like: Json | None = None) -> Path:
    document = {**(like or {}), "format": "collcast-measurements", "version": 1}
    path.write_text(json.dumps({**document, "measurements": list(rows)}))
    return path
