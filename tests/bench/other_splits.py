#!/usr/bin/env python3
"""The scoreboard's measures on other splits of the same public timings, to show what holds only on its own."""

import json
import subprocess
import tempfile
from pathlib import Path

from common import Json, parser

# The scoreboard's split whose file and options are taken, the ranks fitted, and the ranks judged.
LARGER_JOBS = [
    ("leonardo allreduce", [128, 200], [512, 1024]), ("leonardo allreduce", [128, 200, 512, 1024], [2048]),
    ("leonardo allgather", [4, 32], [200, 254, 512]), ("leonardo reduce_scatter", [64], [200, 254, 256]),
    ("fugaku reduce", [8, 64], [512]), ("fugaku bcast", [8, 64], [512]), ("fugaku allreduce, to 512", [8], [64]),
    *((f"fugaku {name}", [8, 64, 512], [4096]) for name in ("allgather", "reduce_scatter", "gather", "scatter", "alltoall")),
    ("lumi allreduce", [8], [16]), ("lumi allgather", [16], [100]), ("archer2 allreduce", [128, 256, 512, 1024], [2048, 4096]),
    *((name, [4, 8, 16, 32], [64, 128]) for name in ("lassen allreduce", "abci allreduce", "abci bcast")),
    ("orfeo-epyc reduce", [2, 4, 8], [16, 32]), ("orfeo-epyc bcast", [2, 4, 8], [16, 32]), ("orfeo-epyc bcast", [8, 16, 32, 64, 128], [256]),
    *((f"orfeo-thin {name}", [2, 4, 6, 8, 12], [16, 20, 24]) for name in ("bcast", "barrier"))]
# The same, and the digits with which the jobs' ranks begin.
BETWEEN_SIZES = [
    ("leonardo allreduce", "512"), ("leonardo bcast", "256"), ("leonardo allgather", "2"), ("fugaku allreduce, to 512", "512"),
    ("fugaku bcast", "512"), ("fugaku alltoall", "64"), ("lumi allgather", ""), ("lumi reduce_scatter", ""), ("lassen allreduce", ""),
    ("archer2 allreduce", ""), ("abci allreduce", ""), ("abci bcast", ""), ("orfeo-epyc reduce", "64"), ("orfeo-thin bcast", "24")]


def other_splits(folder: Path) -> list[Json]:
    known = {split["name"]: split for split in json.loads((folder / "mpi.json").read_text())}

    def like(name: str, label: str, **where: str) -> Json:
        split = {key: value for key, value in known[name].items() if key not in ("fit", "judge")}
        # LUMI's file also has a second library.
        library = {"library": "Cray"} if name.startswith("lumi") else {}
        return split | {key: str(folder / split[key]) for key in ("file", "with") if key in split} | {
            "name": f"{name.split(',')[0]}, {label}", "where": split.get("where", {}) | library | where}

    return [like(name, f"to {judged[-1]}") | {"fit": fitted, "judge": judged} for name, fitted, judged in LARGER_JOBS] + [
        like(name, "sizes", ranks=ranks) for name, ranks in BETWEEN_SIZES]


def main() -> None:
    options = parser(__doc__).parse_args()
    folder = (options.shared / "scoreboard").resolve()
    with tempfile.TemporaryDirectory() as work:
        splits = Path(work) / "splits.json"
        splits.write_text(json.dumps(other_splits(folder)))
        subprocess.run([folder / "score", splits, "--collcast", options.build / "collcast"], check=True)


if __name__ == "__main__":
    main()
