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

ALGORITHMS = ["recursive_doubling", "rabenseifner", "ring", "nonoverlapping"]


def request(algorithm: str, index: int) -> str:
    return json.dumps({"machine": "hdr", "collective": "allreduce", "ranks": 64, "bytes": 512 * (1 + index), "algorithm": algorithm})


def through_pipe(program: Path) -> None:
    print_header("Single-algorithm forecasts at 64 ranks, on one core.", ["Allreduce", "Forecasts a second", "≥ 20,000"])
    for algorithm in ALGORITHMS:
        lines = "\n".join(request(algorithm, index) for index in range(40000)).encode()
        start = time.perf_counter()
        output = subprocess.run(["taskset", "-c", str(min(os.sched_getaffinity(0))), str(program), "api"], input=lines, stdout=subprocess.PIPE, check=True).stdout
        rate = output.count(b'"predictions"') / (time.perf_counter() - start)
        print_row(algorithm, f"{rate:,.0f}", verdict(rate >= 20000))


def through_http(program: Path, seconds: float) -> None:
    with subprocess.Popen([program, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr is not None
        port = int(server.stderr.readline().split(":")[-1])
        deadline = time.monotonic() + seconds

        def client(number: int) -> list[int]:
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
            statuses: list[int] = []
            while time.monotonic() < deadline:
                connection.request("POST", "/v1/predict", request(ALGORITHMS[number % len(ALGORITHMS)], len(statuses)))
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
