#!/usr/bin/env python3
"""Loads `select --format nccl` tables in collcast's tuner plug-in, as NCCL would, and checks every answer that it gives."""

import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import Collcast, Json, parser, print_header, print_row

# In the order of the plug-in interface's numbers.
COLLECTIVES = ["bcast", "reduce", "allgather", "reduce_scatter", "allreduce"]
ALGORITHMS = ["tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"]
PROTOCOLS = ["ll", "ll128", "simple"]
PAIRS = [(algorithm, protocol) for algorithm in ALGORITHMS for protocol in PROTOCOLS]
GPUS = 8
DEFAULT = {"algorithm": "default"}
Pair = tuple[str, str]


class Interface(ctypes.Structure):
    """`ncclTuner_v5_t`."""
    _fields_ = [("name", ctypes.c_char_p),
                ("init", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_size_t, ctypes.c_size_t,
                                          ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)),
                ("choose", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t, ctypes.c_int,
                                            ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p))]


def load(path: Path) -> Interface:
    return Interface.in_dll(ctypes.CDLL(str(path.resolve())), "ncclTunerPlugin_v5")


class Communicator:
    def __init__(self, plugin: Interface, ranks: int) -> None:
        self.plugin = plugin
        self.context = ctypes.c_void_p()
        if plugin.init(ctypes.byref(self.context), 0, ranks, -(-ranks // GPUS), None, None, None) != 0:
            raise RuntimeError("the plug-in refused the file")

    def answer(self, collective: str, whole_bytes: int, costs: dict[Pair, float] | None = None) -> tuple[list[Pair], int]:
        """The pairs that it prefers, and the channels that it asks for."""
        table = (ctypes.c_float * len(PAIRS))(*[(costs or {}).get(pair, 1.0) for pair in PAIRS])
        channels = ctypes.c_int(0)
        assert self.plugin.choose(self.context, COLLECTIVES.index(collective), whole_bytes, 1, table, len(ALGORITHMS),
                                  len(PROTOCOLS), 0, ctypes.byref(channels)) == 0
        return [pair for pair, cost in zip(PAIRS, table) if cost == 0], channels.value


def expectations(collcast: Collcast, machine: list[str], rules: list[Json], collective: str, ranks: int) -> Iterator[tuple[int, list[Pair]]]:
    """What `predict` says runs under the rules, if that is not the default: at each power of four, and on both sides of each rule's start."""
    own = [rule for rule in rules if rule["collective"] == collective and rule["from_ranks"] == ranks]
    edges = {-(-rule["from_bytes"] // 8) * 8 + step for rule in own if rule["from_bytes"] > 8 for step in (-8, 0)}
    for size in sorted(edges | {8 * 4 ** power for power in range(14)}):
        def runs(rule: Json, size: int = size) -> Pair:
            protocol = ["--protocol", rule["protocol"]] if rule.get("protocol") else []
            row = collcast("predict", *machine, "--collective", collective, "--ranks", ranks, "--ppn", GPUS, "--bytes", size,
                           "--algorithm", rule["algorithm"], *protocol)["predictions"][0]
            return row["effective_algorithm"], row["protocol"]

        rule = next((rule for rule in reversed(own) if rule["from_bytes"] <= size), DEFAULT)
        yield size, [] if rule["algorithm"] == "default" or runs(rule) == runs(DEFAULT) else [runs(rule)]


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("--example", type=Path, help="also check that this build of NCCL's example plug-in, 2.30.3 or later, reads each line alike")
    options = arguments.parse_args()
    collcast = Collcast(options.build)
    plugin = load(options.build / "libcollcast-nccl-tuner.so")
    print_header("The plug-in's answers that differ from the table, or that set the number of channels.",
                 ["Machine", "Rules that change a call", "Answers", "Wrong"])
    all_wrong = 0
    for machine in (["a100"], ["h100"], ["b200", "--in-network", "sharp-v3"], ["mi300x"]):
        with tempfile.TemporaryDirectory() as work:
            table = os.environ["NCCL_TUNER_CONFIG_FILE"] = str(Path(work) / "tuner.conf")
            rules = collcast("select", *machine, "--format", "nccl", "--collectives", "allreduce,allgather", "--ranks", "8,64",
                             "--ppn", GPUS, "--bytes", "8:8GiB", "--min-gain", "0", "--assume", "no-fp8", "-o", table)["rules"]
            results = []
            # The table does not list the last three.
            for ranks in (8, 64, 2, 24, 4096):
                for collective in COLLECTIVES:
                    blocks = ranks if collective in ("allgather", "reduce_scatter") else 1
                    for size, pairs in expectations(collcast, machine, rules, collective, ranks):
                        plugins = [plugin, *([load(options.example)] if options.example and pairs else [])]
                        results += [Communicator(each, ranks).answer(collective, size * blocks) == (pairs, 0) for each in plugins]
        all_wrong += results.count(False)
        print_row(" ".join(machine), sum(rule["algorithm"] != "default" for rule in rules), len(results), results.count(False))
    return 1 if all_wrong else 0


if __name__ == "__main__":
    sys.exit(main())
