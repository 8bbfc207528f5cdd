#!/usr/bin/env python3
"""10,000 forecasts in one Python call, beside the same through `collcast api`."""

import importlib
import json
import subprocess
import sys
import time
from collections.abc import Callable

from common import parser, print_header, print_row, verdict

SIZES = [512 * (1 + index) for index in range(10_000)]
CALL: dict[str, object] = {"collective": "allreduce", "ranks": 64, "algorithm": "recursive_doubling"}


def best_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def main() -> None:
    build = parser(__doc__).parse_args().build
    sys.path.insert(0, str(build / "python"))
    collcast = importlib.import_module("collcast")
    requests: list[dict[str, object]] = [{**CALL, "bytes": size} for size in SIZES]
    lines = "\n".join(json.dumps({"machine": "hdr", **request}) for request in requests).encode()

    def through_api() -> bytes:
        return subprocess.run([build / "collcast", "api"], input=lines, stdout=subprocess.PIPE, check=True).stdout

    expected = [json.loads(line)["predictions"][0] for line in through_api().splitlines()]
    assert collcast.predict("hdr", **CALL, bytes=SIZES)["predictions"] == expected
    assert [reply["predictions"][0] for reply in collcast.predict_many("hdr", requests)] == expected

    baseline = best_seconds(through_api)
    print_header("The time of `api` leaves out writing the requests and parsing the replies.", ["Way", "Seconds", "Over api", "≤ 1"])
    print_row("collcast api", f"{baseline:.3f}", "1", "")
    ways: dict[str, Callable[[], object]] = {"predict, with a list of sizes": lambda: collcast.predict("hdr", **CALL, bytes=SIZES),
                                             "predict_many": lambda: collcast.predict_many("hdr", requests)}
    for name, work in ways.items():
        seconds = best_seconds(work)
        print_row(name, f"{seconds:.3f}", f"{seconds / baseline:.2f}", verdict(seconds <= baseline))


if __name__ == "__main__":
    main()
