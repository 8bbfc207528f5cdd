#!/usr/bin/env python3
"""Loads `select --format nccl` tables in NCCL's example tuner plug-in, and checks every answer that it gives."""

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
RULED_OUT = -1.0
GPUS = 8


class Interface(ctypes.Structure):
    """`ncclTuner_v5_t`."""
    _fields_ = [("name", ctypes.c_char_p),
                ("init", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_size_t, ctypes.c_size_t,
                                          ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)),
                ("choose", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t, ctypes.c_int,
                                            ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p))]


class Communicator:
    def __init__(self, plugin: Interface, ranks: int) -> None:
        self.plugin = plugin
        self.context = ctypes.c_void_p()
        assert plugin.init(ctypes.byref(self.context), 0, ranks, -(-ranks // GPUS), None, None, None) == 0

    def answer(self, collective: str, whole_bytes: int, allowed: list[tuple[str, str]]) -> tuple[list[tuple[str, str]], int]:
        """The pairs that it prefers, and the channels that it asks for."""
        costs = (ctypes.c_float * len(PAIRS))(*[1.0 if pair in allowed else RULED_OUT for pair in PAIRS])
        channels = ctypes.c_int(-1)
        assert self.plugin.choose(self.context, COLLECTIVES.index(collective), whole_bytes, 1, costs, len(ALGORITHMS),
                                  len(PROTOCOLS), 0, ctypes.byref(channels)) == 0
        return [pair for pair, cost in zip(PAIRS, costs) if cost == 0], channels.value


def expectations(collcast: Collcast, machine: list[str], rules: list[Json], collective: str, ranks: int) -> Iterator[tuple[int, tuple[str, str]]]:
    """What `predict` says runs under the rules, at each power of four and on both sides of each rule's start."""
    own = [rule for rule in rules if rule["collective"] == collective and rule["from_ranks"] == ranks]
    edges = {-(-rule["from_bytes"] // 8) * 8 + step for rule in own if rule["from_bytes"] > 8 for step in (-8, 0)}
    for size in sorted(edges | {8 * 4 ** power for power in range(14)}):
        rule = next((rule for rule in reversed(own) if rule["from_bytes"] <= size), {"algorithm": "default"})
        protocol = ["--protocol", rule["protocol"]] if rule.get("protocol") else []
        runs = collcast("predict", *machine, "--collective", collective, "--ranks", ranks, "--ppn", GPUS, "--bytes", size,
                        "--algorithm", rule["algorithm"], *protocol)["predictions"][0]
        yield size, (runs["effective_algorithm"], runs["protocol"])


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("plugin", type=Path, help="libnccl-tuner-example.so, from plugins/tuner/example in NCCL 2.28 or later")
    options = arguments.parse_args()
    collcast = Collcast(options.build)
    plugin = Interface.in_dll(ctypes.CDLL(str(options.plugin.resolve())), "ncclTunerPlugin_v5")
    print_header("The plug-in's answers that differ from the table, or that set the number of channels.",
                 ["Machine", "Rules that change a call", "Answers", "Wrong"])
    all_wrong = 0
    for machine in (["a100"], ["h100"], ["b200", "--in-network", "sharp-v3"], ["mi300x"]):
        with tempfile.TemporaryDirectory() as work:
            table = os.environ["NCCL_TUNER_CONFIG_FILE"] = str(Path(work) / "tuner.conf")
            rules = collcast("select", *machine, "--format", "nccl", "--collectives", "allreduce,allgather", "--ranks", "8,64",
                             "--ppn", GPUS, "--bytes", "8:8GiB", "--min-gain", "0", "-o", table)["rules"]
            results = []
            for ranks in (8, 64):
                communicator = Communicator(plugin, ranks)
                for collective in COLLECTIVES:
                    blocks = ranks if collective in ("allgather", "reduce_scatter") else 1
                    results += [communicator.answer(collective, size * blocks, PAIRS) == ([pair], 0)
                                for size, pair in expectations(collcast, machine, rules, collective, ranks)]
            # Communicators that the table does not list, and a node on which NCCL allows the least that it ever does.
            for ranks in (2, 8, 24, 4096):
                communicator = Communicator(plugin, ranks)
                results += [communicator.answer(collective, 4 ** power, allowed)[1] == 0 for collective in COLLECTIVES
                            for power in range(24) for allowed in (PAIRS, [("ring", "simple")])]
        all_wrong += results.count(False)
        print_row(" ".join(machine), sum(rule["algorithm"] != "default" for rule in rules), len(results), results.count(False))
    return 1 if all_wrong else 0


if __name__ == "__main__":
    sys.exit(main())
