#!/usr/bin/env python3
"""What a plan costs on two ranks in shared memory: a call that is passed on, and our ring against the library's."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from common import ROOT, median, parser, print_header, print_row, verdict

RING_FROM = 64 << 10
LIBRARYS_RING = {"OMPI_MCA_coll_tuned_use_dynamic_rules": "1", "OMPI_MCA_coll_tuned_allreduce_algorithm": "4"}


def main() -> None:
    build = parser(__doc__).parse_args().build.resolve()
    print_header("Time under the plan over the library's own, in the median of five launches.", ["Call", "Bytes", "Ratio", "Target"])
    with tempfile.TemporaryDirectory() as work:
        plan, program = Path(work, "plan.json"), Path(work, "overhead")
        plan.write_text(json.dumps({"format": "collcast-plan", "version": 1, "rules": [{"collective": "allreduce", "from_bytes": RING_FROM, "algorithm": "ring"}]}))
        subprocess.run(["mpicc", "-O2", ROOT / "tests" / "bench" / "plan_overhead.c", "-o", program], check=True)
        cases: list[tuple[str, list[int], dict[str, str], float]] = [("passed on", [8, 256, 4096], {}, 1.05),
                                                                     ("ring", [RING_FROM << shift for shift in (0, 2, 4, 6)], LIBRARYS_RING, 1.1)]
        for call, sizes, settings, most in cases:
            command = [build / "collcast", "run", plan, "--launcher", "mpirun -np 2", "--", program, *sizes]
            launches = [subprocess.check_output(list(map(str, command)), env={**os.environ, **settings}, stdin=subprocess.DEVNULL).split()[1::2] for _ in range(5)]
            for size, ratios in zip(sizes, zip(*launches)):
                ratio = median(map(float, ratios))
                print_row(call, size, f"{ratio:.3f}", verdict(ratio <= most))


if __name__ == "__main__":
    main()
