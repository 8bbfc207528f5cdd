#!/usr/bin/env python3
"""The rate of `collcast api` on one core, and `collcast serve` under 32 clients."""

import http.client
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import parser, print_header, print_row, verdict

# Collective, algorithm, and how many requests to time. The last four keep a clock for each rank.
CALLS = [("allreduce", "recursive_doubling", 20000), ("allreduce", "rabenseifner", 20000), ("allreduce", "ring", 20000),
         ("reduce", "binary", 20000), ("bcast", "binomial", 20000), ("allreduce", "knomial", 20000),
         ("bcast", "pipeline", 2000), ("gather", "basic_linear", 2000), ("bcast", "scatter_allgather", 200),
         ("allreduce", "nonoverlapping", 1000)]


def request(call: int, index: int) -> str:
    collective, algorithm, _ = CALLS[call]
    return json.dumps({"machine": "hdr", "collective": collective, "ranks": 64 << 2 * (index % 4), "bytes": 32768 * (1 + index % 512), "algorithm": algorithm})


def through_pipe(program: Path) -> None:
    requests = [request(0, index) for index in range(20000)]
    start = time.perf_counter()
    for line in requests:
        json.dumps(json.loads(line))
    baseline = len(requests) / (time.perf_counter() - start)
    print_header(f"Single-algorithm forecasts at 64 to 4,096 ranks, on one core. The baseline, Python reading and writing each request, does {baseline:,.0f} a second.",
                 ["Call", "Forecasts a second", "Of the baseline", "≥ 50,000"])
    for call, (collective, algorithm, count) in enumerate(CALLS):
        lines = "\n".join(request(call, index) for index in range(count)).encode()
        start = time.perf_counter()
        output = subprocess.run(["taskset", "-c", str(min(os.sched_getaffinity(0))), str(program), "api"], input=lines, stdout=subprocess.PIPE, check=True).stdout
        rate = output.count(b'"predictions"') / (time.perf_counter() - start)
        print_row(f"{collective} {algorithm}", f"{rate:,.0f}", f"{rate / baseline:.3f}", verdict(rate >= 50000))


def through_http(program: Path, seconds: float) -> None:
    with subprocess.Popen([program, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr is not None
        port = int(server.stderr.readline().split(":")[-1])
        deadline = time.monotonic() + seconds

        def client(number: int) -> list[int]:
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
            statuses: list[int] = []
            while time.monotonic() < deadline:
                connection.request("POST", "/v1/predict", request(number % len(CALLS), len(statuses)))
                response = connection.getresponse()
                response.read()
                statuses.append(response.status)
            return statuses

        try:
            with ThreadPoolExecutor(32) as pool:
                results = pool.map(client, range(32))
                memory = []
                for _ in range(4):
                    time.sleep(seconds / 4.1)
                    pages = int(Path(f"/proc/{server.pid}/statm").read_text().split()[1])
                    memory.append(f"{pages * os.sysconf('SC_PAGE_SIZE') / 2**20:.1f}")
                statuses = [status for result in results for status in result]
        finally:
            server.terminate()
    print(f"\n32 clients for {seconds:.0f} s: {len(statuses):,} requests, {sum(status != 200 for status in statuses)} errors; "
          f"resident MiB at each quarter: {', '.join(memory)}.")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seconds", type=float, default=60)
    options = arguments.parse_args()
    through_pipe(options.build / "collcast")
    through_http(options.build / "collcast", options.seconds)


if __name__ == "__main__":
    main()
