import json
import os
import random
import select
import shutil
import signal
import socket
import subprocess
import threading
import unittest

from support import BUILD, PREFIXES, ROOT, CommandTest, mpirun, needs, needs_mpi

from mpis import MPICH_5

MONITORED = ("--mca btl self,vader --mca pml ob1,monitoring --mca pml_monitoring_enable 1 "
             "--mca coll_tuned_use_dynamic_rules 1").split()


@needs_mpi
class Probes(CommandTest):
    def test_probe_fit_and_validate(self):
        rows = self.collcast("probe", "--launcher", mpirun(2), "--quick", "--collectives", "allreduce,reduce", "-o", "run.json")["measurements"]
        self.assertLessEqual({"pingpong", "send_overhead", "receive_overhead", "gap", "exchange", "local_reduce", "local_copy", "call_overhead",
                              "fresh_pingpong", "fresh_exchange"}, {row["kind"] for row in rows})
        self.assertEqual([row["bytes"] for row in rows if row["kind"] == "eager_limit"], [4040])
        forced = {(row["algorithm"], row["bytes"]) for row in rows if row["kind"] == "allreduce"}
        self.assertIn(("ring", 64), forced)
        self.assertNotIn(("ring", 8), forced)  # One element on two ranks runs recursive doubling.
        self.collcast("fit", "run.json", "-o", "machine.json")
        self.assertGreater(self.collcast("validate", "machine.json", "run.json")["points"], 100)
        levels = {level["name"]: level["sendrecv"] for level in json.loads((self.work / "machine.json").read_text())["levels"]}
        self.assertEqual([piece["from_bytes"] for piece in levels["intra_socket"]["fresh_two_way"][:2]], [0, 4041])
        self.assertNotIn("fresh_two_way", levels["inter_node"])

    def test_ranks_that_answer_slowly_set_their_clocks_and_still_give_every_timing(self):
        # Ranks that spin on one core wait a time slice for each message, as on a slow network.
        launcher = f"taskset -c {min(os.sched_getaffinity(0))} mpirun -np 3 --oversubscribe --bind-to none --mca mpi_yield_when_idle 0"
        rows = self.collcast("probe", "--launcher", launcher, "--no-point-to-point", "--collectives", "reduce,allreduce", "--algorithms", "default",
                             "--bytes", 8, "--samples", 1)["measurements"]
        self.assertEqual(sorted((row["kind"], row["ranks"]) for row in rows), [("allreduce", 3), ("reduce", 3)])

    def test_a_bad_launch_is_warned_of_and_pairs_are_timed(self):
        reply = self.collcast("probe", "--launcher", mpirun(max(4, os.cpu_count() + 1)), "--quick", "--budget", 2)
        self.assertRegex(" ".join(reply["warnings"]), "oversubscribe.*not pinned")
        self.assertIn("pairs", {row["kind"] for row in reply["measurements"]})

    def test_every_schedule_gives_the_librarys_result(self):
        names = {(each["collective"], each["name"]) for each in self.collcast("algorithms")["algorithms"]}
        ran = set()
        for ranks in (7, 8):
            reply = self.collcast("probe", "--launcher", mpirun(ranks), "--execute", "--collectives", "all", "--bytes", "24,9000", "--root", 2,
                                  "--segment-bytes", 500, "--ppn", 3, "--samples", 1, "--budget", 60)
            ran |= {(row["kind"], row["algorithm"]) for row in reply["measurements"]}
        self.assertEqual({name for _, name in names - ran}, {"default", "two_proc", "innetwork_node", "innetwork_socket", "innetwork_split"})


@needs_mpi
class Traffic(CommandTest):
    def traffic(self, ranks, *cases, environment=None):
        return subprocess.run([*mpirun(ranks).split(), *MONITORED, BUILD / "collcast-traffic", *cases], env={**os.environ, **(environment or {})},
                              capture_output=True, text=True, timeout=300, check=False)

    def test_schedules_equal_what_open_mpi_sends_on_2_to_17_ranks(self):
        done = self.traffic(17)
        self.assertRegex(done.stdout, r"\d{4} calls, 0 differences", done.stderr[:3000])

    def test_open_mpi_follows_the_table_on_both_sides_of_each_crossover(self):
        self.collcast("machine", "--loggp", "L=2000,o=2000,g=3000,G=2,gamma=1", "-o", "m.json")
        table = self.collcast("select", "m.json", "--format", "openmpi", "--ranks", "4,6,8,9", "--bytes", "8:256K", "--min-gain", 0, "-o", "rules.conf",
                              "--assume", "commutative,same-datatypes")
        changed = {rule["collective"] for rule in table["rules"] if rule["algorithm"] != "default"}
        self.assertGreaterEqual(len(changed), 8)
        cases = []
        for rule in table["rules"]:
            for size in (max(8, rule["from_bytes"]), rule["to_bytes"] // 8 * 8 if rule["to_bytes"] else 0):
                # Left to the default, these run Reduce and Bcast, which follow the table in their turn.
                if size > 0 and (rule["algorithm"], rule["collective"]) != ("default", "reduce_scatter"):
                    fanout = "" if rule["fanout"] is None else rule["fanout"]
                    cases.append(f"--case={rule['collective']},{rule['algorithm']},{rule['from_ranks']},{size},{rule['segment_bytes']},{fanout}")
        done = self.traffic(9, *cases, environment=table["environment"])
        self.assertEqual(done.stdout, f"{len(cases)} calls, 0 differences\n", done.stderr[:3000])
        self.assertEqual(self.traffic(9, *cases).returncode, 1)
        self.collcast("audit", "m.json", "rules.conf")

    @unittest.skipUnless(shutil.which("mpicxx.mpich"), "there is no MPICH")
    def test_mpich_follows_the_table(self):
        subprocess.run(["python3", "-B", ROOT / "tests/bench/libraries.py", "--build", BUILD, "--only", "system-mpich"], check=True)

    @needs(MPICH_5)
    def test_mpich_5_follows_the_table_with_one_rank_on_each_node(self):
        subprocess.run(["python3", "-B", ROOT / "tests/bench/libraries.py", "--build", BUILD, "--only", "mpich-5", "--prefixes", PREFIXES], check=True)


class FaultyLink(threading.Thread):
    """Passes packets between workers and the aggregator, losing some and repeating others."""

    def __init__(self, port):
        super().__init__(daemon=True)
        self.aggregator = ("127.0.0.1", port)
        self.front = socket.socket(type=socket.SOCK_DGRAM)
        self.front.bind(("127.0.0.1", 0))
        self.backs = {}
        self.faults = 0
        self.is_open = True

    def run(self):
        dice = random.Random(1)
        while self.is_open:
            for ready in select.select([self.front, *self.backs.values()], [], [], 0.1)[0]:
                packet, sender = ready.recvfrom(10000)
                if ready is self.front and sender not in self.backs:
                    self.backs[sender] = socket.socket(type=socket.SOCK_DGRAM)
                    self.backs[sender].bind(("127.0.0.1", 0))
                copies = dice.choices([0, 1, 2], [1, 12, 3])[0]
                self.faults += copies != 1
                for _ in range(copies):
                    if ready is self.front:
                        self.backs[sender].sendto(packet, self.aggregator)
                    else:
                        self.front.sendto(packet, next(worker for worker, back in self.backs.items() if back is ready))
        for each in [self.front, *self.backs.values()]:
            each.close()


@needs_mpi
class SoftwareSwitch(CommandTest):
    def setUp(self):
        super().setUp()
        self.aggregator = self.start([BUILD / "collcast-probe", "--aggregate", 0], stdout=subprocess.PIPE)
        host, port = self.aggregator.stdout.readline().split()[-1].split(":")
        self.assertEqual(host, "127.0.0.1")
        self.port = int(port)

    def offload(self, port):
        return ["probe", "--launcher", mpirun(5), "--execute", "--switch", port, "--ppn", 3, "--collectives", "allreduce,barrier",
                "--algorithms", "innetwork_node,innetwork_socket,innetwork_split", "--bytes", "24,200000", "--samples", 1]

    def test_lost_and_repeated_packets_change_no_sum(self):
        link = FaultyLink(self.port)
        link.start()
        rows = self.collcast(*self.offload(link.front.getsockname()[1]))["measurements"]
        link.is_open = False
        self.assertEqual(len(rows), 8)
        self.assertGreater(link.faults, 50)

    def test_a_silent_or_dead_aggregator_is_an_error(self):
        self.aggregator.send_signal(signal.SIGSTOP)
        self.refuses("has not answered", *self.offload(self.port))
        self.aggregator.kill()
        self.aggregator.wait()
        self.refuses("is gone", *self.offload(self.port))
