"""How often `diagnose` finds a fault that was put in on purpose, and how often it raises a false alarm."""

import json
import random
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import Collcast, Json, parser, percent, print_header, print_row, testbed

NODES = 4
DYNAMIC = "--mca coll_tuned_use_dynamic_rules 1"
# Allreduce is linear from 16 KiB to below 128 KiB.
RULES = "1\n2\n1\n1\n3\n0 0 0 0\n16384 1 0 0\n131072 0 0 0\n"
# By the cause that should be named: the launcher's options.
FAULTS = {
    "healthy": "",
    "forced_algorithm": f"{DYNAMIC} --mca coll_tuned_allreduce_algorithm 1",
    "rule": f"{DYNAMIC} --mca coll_tuned_dynamic_rules_filename rules.conf",
    "protocol_threshold": "--mca btl_tcp_eager_limit 128",
    "slow_link": "",
}


def diagnose(collcast: Collcast, *arguments: object) -> Json:
    done = subprocess.run([collcast.path, "diagnose", *map(str, arguments), "--json"], capture_output=True, text=True, check=False)
    if done.returncode > 1:
        raise RuntimeError(done.stderr)
    reply: Json = json.loads(done.stdout)
    return reply


def share_slow(replies: list[Json]) -> str:
    slow, rows = sum(reply["slow"] for reply in replies), sum(len(reply["verdicts"]) for reply in replies)
    return f"{slow} of {rows}, {percent(slow / rows)}"


@contextmanager
def slowed_link(script: str, is_slow: bool) -> Iterator[None]:
    """The last node's link runs at a third of its rate. The ping-pong does not cross it."""
    def set_rate(rate: str) -> None:
        for place, device in ((str(NODES), "eth0"), ("sw", f"port{NODES}")):
            subprocess.run([script, "exec", place, "tc", "qdisc", "change", "dev", device, "root", "tbf", "rate", rate,
                            "burst", "18092", "limit", "64mb"], check=True)
    if is_slow:
        set_rate("33mbit")
    yield
    set_rate("100mbit")


def record(shared: Path, folder: Path, runs: int) -> None:
    """Times the runs that the folder lacks, and a healthy one more to compare them with."""
    wanted = [(fault, run) for run in range(runs + 1) for fault in FAULTS
              if (run > 0 or fault == "healthy") and not (folder / f"{fault}-{run}.txt").exists()]
    if not wanted:
        return
    (folder / "rules.conf").write_text(RULES)
    subprocess.run(["mpicc", "-O2", Path(__file__).with_name("latency_tables.c"), "-o", folder / "tables"], check=True)
    with testbed(shared, NODES) as script:
        for fault, run in wanted:
            with slowed_link(script, fault == "slow_link"):
                done = subprocess.run([script, "run", *FAULTS[fault].split(), "--", folder / "tables"], cwd=folder,
                                      capture_output=True, text=True, check=True)
            (folder / f"{fault}-{run}.txt").write_text(done.stdout)


def with_launch_lines(log: Path, options: str) -> Path:
    pasted = log.with_suffix(".pasted")
    pasted.write_text(log.read_text().replace("# OSU", f"$ mpirun -np {NODES} -N 1 {options} ./tables\n# OSU"))
    return pasted


def score_testbed(collcast: Collcast, folder: Path, runs: int) -> None:
    job = ("--ranks", NODES, "--ppn", 1, "--level", "inter_node", "--library", "openmpi:4.1")
    healthy = folder / "healthy-0.txt"
    collcast("fit", healthy, *job, "-o", folder / "machine.json")
    print_header(f"Testbed, {NODES} nodes: runs of {runs} whose worst fault has the right cause (in brackets, any fault)",
                 ["Judged by", "Launch line and rules file", *list(FAULTS)[1:], "Healthy rows called slow"])
    for judge, flags in {"an earlier run": ("--against", healthy), "the machine fitted to it": ("--machine", folder / "machine.json"),
                         "the log alone": ()}.items():
        for is_told in (True, False):
            cells = []
            for fault, options in FAULTS.items():
                logs = [folder / f"{fault}-{run}.txt" for run in range(1, runs + 1)]
                rules = ("--rules", folder / "rules.conf") if is_told and fault == "rule" else ()
                replies = [diagnose(collcast, with_launch_lines(log, options) if is_told else log, *job, *flags, *rules) for log in logs]
                causes = [reply["faults"][0]["cause_kind"] for reply in replies if reply["faults"]]
                cells.append(share_slow(replies) if fault == "healthy" else f"{causes.count(fault)} ({len(causes)})")
            print_row(judge, "given" if is_told else "withheld", *cells[1:], cells[0])


def score_synthetic(collcast: Collcast, folder: Path, logs: int) -> None:
    """Each log has its own offset (7%), noise in each row (5%), and one row in 50 disturbed by up to 60%."""
    dice = random.Random(1)
    replies: dict[str, list[Json]] = {"the log alone": [], "the preset": [], "a second such log": []}
    for _ in range(logs):
        preset, ranks = dice.choice(["edr", "hdr", "ndr", "slingshot", "ethernet-100g"]), dice.choice([4, 8, 24, 64, 128, 512])
        collective, ppn = dice.choice(["allreduce", "bcast", "reduce", "allgather", "alltoall"]), dice.choice([1, 4])
        forecasts = collcast("predict", preset, "--collective", collective, "--ranks", ranks, "--ppn", ppn, "--bytes", "8:1M")["predictions"]
        best: dict[int, float] = {}
        for each in forecasts:
            if each["in_library"] and not each["algorithm"].startswith("innetwork"):
                best[each["bytes"]] = min(each["time_us"], best.get(each["bytes"], each["time_us"]))
        for name in ("a.csv", "b.csv"):
            offset = dice.lognormvariate(0, 0.07)
            (folder / name).write_text("collective,ranks,ppn,bytes,time_us\n" + "".join(
                f"{collective},{ranks},{ppn},{size},{time * offset * dice.lognormvariate(0, 0.05) * (dice.uniform(1, 1.6) if dice.random() < 0.02 else 1)}\n"
                for size, time in sorted(best.items())))
        for results, flags in zip(replies.values(), [(), ("--machine", preset), ("--against", folder / "b.csv")], strict=True):
            results.append(diagnose(collcast, folder / "a.csv", *flags))
    print_header(f"{logs} simulated logs of a well-tuned library", ["Judged by", "Rows called slow"])
    for judge, results in replies.items():
        print_row(judge, share_slow(results))


def score_public(collcast: Collcast, public: Path) -> None:
    print_header("Public measurements, by the log alone", ["Set", "Rows called slow", "Causes"])
    replies = []
    for path in sorted([*public.rglob("collectives.csv"), *public.rglob("p2p.csv")]):
        replies.append(diagnose(collcast, path))
        causes = Counter(row["cause_kind"] for row in replies[-1]["verdicts"] if row["verdict"] == "slow")
        print_row(path.relative_to(public), share_slow(replies[-1:]), ", ".join(f"{count} {cause}" for cause, count in causes.most_common()))
    print_row("all", share_slow(replies), "")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("part", choices=["testbed", "synthetic", "public"])
    arguments.add_argument("--runs", type=int, help="of each fault (default 10), or simulated logs (default 100)")
    arguments.add_argument("--keep", type=Path, help="a folder for the testbed's logs; those already there are not timed again")
    options = arguments.parse_args()
    collcast = Collcast(options.build)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        if options.part == "testbed":
            record(options.shared, folder, options.runs or 10)
            score_testbed(collcast, folder, options.runs or 10)
        elif options.part == "synthetic":
            score_synthetic(collcast, folder, options.runs or 100)
        else:
            score_public(collcast, options.shared / "data" / "public")


if __name__ == "__main__":
    main()
