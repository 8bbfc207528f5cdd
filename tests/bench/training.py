"""Groups that share the testbed's nodes, and the memory that a large PyTorch trace takes."""

import json
import subprocess
import tempfile
from pathlib import Path

from common import Collcast, measure, median, parser, percent, print_header, print_row, testbed

CALLS = ("allreduce", "bcast", "allgather", "alltoall")
NODES = 4
BYTES = 256 << 10


def groups_on_testbed(collcast: Collcast, shared: Path, work: Path) -> None:
    subprocess.run(["mpicc", "-O2", Path(__file__).with_name("groups.c"), "-o", work / "groups"], check=True)
    print_header(f"Testbed, {NODES} nodes, {BYTES} B: forecast over the median time, less 1", ["Protocol", "Groups", "Fitted on", *CALLS])
    fits = {"one pair's messages": [work / "messages.json"], "one group's calls too": [work / "messages.json", work / "calls.json"]}
    with testbed(shared, NODES) as script:
        for flag in ("--eager", ""):
            collcast("probe", "--launcher", f"{script} run {flag} -np 2 --", "--budget", 20, "-o", work / "messages.json")
            collcast("probe", "--launcher", f"{script} run {flag} --", "--no-point-to-point", "--collectives", ",".join(CALLS), "--algorithms", "default",
                     "--bytes", "128K:512K", "--budget", 30, "-o", work / "calls.json")
            for groups in (2, 3):
                printed = subprocess.check_output([script, "run", *flag.split(), "--ppn", str(groups), "--", work / "groups", str(groups), str(BYTES)], text=True)
                rows = [row.split(",") for row in printed.split()]
                for label, files in fits.items():
                    collcast("fit", *files, "-o", work / "machine.json")
                    errors = []
                    for call in CALLS:
                        reply = collcast("predict", work / "machine.json", "--collective", call, "--algorithm", "default", "--ranks", NODES, "--bytes", BYTES, "--groups", groups)
                        errors.append(reply["predictions"][0]["time_us"] / median(float(time_us) for name, time_us in rows if name == call) - 1)
                    print_row(flag or "default", groups, label, *map(percent, errors))


def large_trace(collcast: Collcast, work: Path) -> None:
    """Every event is a kernel, so all must be kept. In a real trace one in ten is."""
    sizes: dict[str, object] = {"Collective name": "allreduce", "In msg nelems": 1 << 20, "Out msg nelems": 1 << 20, "Group size": 16, "dtype": "Float"}
    kernels = [json.dumps({"cat": "kernel", "name": name + "x" * 200, "dur": 90, "args": sizes if name == "nccl" else {}})[:-1] for name in ("nccl", "gemm")]
    with (work / "trace.json").open("w") as file:
        file.write('{"traceEvents": [{}')
        for index in range(3_700_000):
            file.write(f',{kernels[index % 20 > 0]}, "ts": {100 * index}}}\n')
        file.write("]}")
    seconds, memory = measure([collcast.path, "whatif", "h100", work / "trace.json", "--nics", 2], runs=1)
    print(f"A trace of {(work / 'trace.json').stat().st_size / 1e9:.2f} GB takes {seconds:.0f} s and {memory:.0f} MiB.")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("part", choices=["groups", "trace"])
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.part == "groups":
            groups_on_testbed(Collcast(options.build), options.shared, Path(scratch))
        else:
            large_trace(Collcast(options.build), Path(scratch))


if __name__ == "__main__":
    main()
