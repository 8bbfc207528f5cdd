#!/usr/bin/env python3
"""`collcast spmv` against real runs, its kernel against Eigen's, and the cost of ranking."""

import os
import random
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from common import Collcast, error_of, measure, median, parser, percent, print_header, print_row, testbed


def write_pattern(path: Path, rows: Iterable[Iterable[int]]) -> Path:
    lines = ["".join(f"{row} {column + 1}\n" for column in columns) for row, columns in enumerate(rows, 1)]
    entries = sum(line.count("\n") for line in lines)
    path.write_text(f"%%MatrixMarket matrix coordinate pattern general\n{len(lines)} {len(lines)} {entries}\n" + "".join(lines))
    return path


def stencil(work: Path, side: int) -> Path:
    offsets = (-side**2, -side, -1, 0, 1, side, side**2)
    return write_pattern(work / f"stencil-{side}.mtx",
                         ([row + offset for offset in offsets if 0 <= row + offset < side**3] for row in range(side**3)))


def power_law(work: Path, rows: int) -> Path:
    """About ten non-zeros in a row, with a heavy tail of long rows and of popular columns."""
    dice = random.Random(1)
    return write_pattern(work / f"power-law-{rows}.mtx",
                         ({int(rows * dice.random()**2) for _ in range(min(rows, int(5.3 * dice.paretovariate(2))))} for _ in range(rows)))


def against_runs(collcast: Collcast, work: Path, title: str, launcher: str, shape: tuple[int, int], matrices: list[Path]) -> None:
    collcast("probe", "--launcher", launcher, "--compute", "-o", work / "probes.json")
    collcast("fit", work / "probes.json", "-o", work / "machine.json")
    print_header(title, ["Matrix", "Chosen", "Over the best measured", "Median error", "Measured gain over plain MPI"])
    losses, errors = [], []
    for matrix in matrices:
        reply = collcast("spmv", work / "machine.json", matrix, "--nodes", shape[0], "--cores-per-node", shape[1],
                         "--measure", "--top", 99, "--budget", 4 + matrix.stat().st_size // 2_000_000, "--launcher", launcher)
        candidates = [each for each in reply["candidates"] if each["measured_us"] is not None]
        losses.append(candidates[0]["measured_us"] / min(each["measured_us"] for each in candidates) - 1)
        errors.append(median(map(error_of, candidates)))
        print_row(matrix.stem, candidates[0]["name"], percent(losses[-1]), percent(errors[-1]), f"{reply['measured_gain_over_plain_mpi']:.2f}×")
    print(f"\nWithin 10% of the best in {sum(loss <= 0.1 for loss in losses)} of {len(losses)}; median error {percent(median(errors))}.")


def main() -> None:
    options = parser(__doc__).parse_args()
    collcast = Collcast(options.build)
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        matrices = [*sorted((options.shared / "data" / "matrices").glob("*.mtx")), stencil(work, 90), power_law(work, 400_000)]
        against_runs(collcast, work, "Two real cores.", "mpirun -np 2", (1, 2), matrices)
        with testbed(options.shared, 2) as script:
            against_runs(collcast, work, "Testbed, two nodes of one core.", f"{script} run --mca osc sm,pt2pt --", (2, 1), matrices)
        print_header("One thread.", ["Matrix", "Eigen's time over ours"])
        for matrix in matrices:
            own_us, eigen_us = map(float, subprocess.check_output([options.build / "collcast-against-eigen", matrix], text=True).split())
            print_row(matrix.stem, f"{eigen_us / own_us:.2f}")
        print_header("Ranking on 16 × 16 cores, reading included.", ["Matrix", "Seconds", "MiB"])
        for matrix in (power_law(work, 100_000), power_law(work, 1_000_000)):
            seconds, memory = measure([collcast.path, "spmv", "hdr", matrix, "--nodes", 16, "--cores-per-node", 16])
            print_row(matrix.stem, f"{seconds:.1f}", f"{memory:.0f}")


if __name__ == "__main__":
    main()
