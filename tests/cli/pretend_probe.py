#!/usr/bin/env -S python3 -IS
"""Stands in for collcast-probe on six nodes where ring Allreduce is twice as fast as anything else.

PRETEND_LIBRARY is its MPI. Under a table it runs the shell command PRETEND_FAULT first. Given less than PRETEND_BUSY_S
seconds, it times only one message."""

import json
import os
import sys

LIBRARY = os.environ.get("PRETEND_LIBRARY", "Open MPI v4.1.4")
TABLE = os.environ.get("OMPI_MCA_coll_tuned_dynamic_rules_filename")


def message_us(size):
    return 20 + size / 100


def timing(case):
    collective, algorithm, ranks, size, segment, *_ = case.split(",")
    is_ring = algorithm == "ring" or (TABLE and "ring" in open(TABLE).read())
    return {"kind": collective, "algorithm": algorithm, "ranks": int(ranks), "ranks_per_node": 1, "bytes": int(size),
            "segment_bytes": int(segment), "time_us": message_us(int(size)) * (2 if is_ring else 4)}


if sys.argv[1] == "--library":
    print(LIBRARY)
    sys.exit()
if TABLE and os.system(os.environ.get("PRETEND_FAULT", ":")) != 0:
    sys.exit(1)
is_starved = float(sys.argv[sys.argv.index("--budget") + 1]) < float(os.environ.get("PRETEND_BUSY_S", 0))
shifts = [0] if is_starved else range(0, 18, 2)
rows = [timing(case) for flag, case in zip(sys.argv, sys.argv[1:]) if flag == "--case"] or [
    {"kind": "pingpong", "level": "inter_node", "bytes": 8 << shift, "time_us": message_us(8 << shift)} for shift in shifts]
print("@collcast", json.dumps({"format": "collcast-measurements", "version": 1, "measurements": [{**row, "library": LIBRARY} for row in rows],
                               "provenance": {"host": "node1", "library": LIBRARY, "ranks": "6", "ranks_per_node": "1"}}))
