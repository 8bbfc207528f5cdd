"""`whatif` on traces of real programs and on OTF2 archives, and `predict --counts`."""

import collections
import json
import re
import subprocess

import otf2
from otf2.enums import CollectiveOp, GroupType, Paradigm
from support import ROOT, CommandTest, mpirun, needs, needs_mpi

from mpis import MPICH_4

SOURCES = ROOT / "tests" / "mpi" / "profiled"


class Traced(CommandTest):
    def trace(self, launcher, *program):
        self.run_collcast("profile", "--launcher", launcher, "-o", "profile.csv", "--trace", "run.trace", "--", *program)

    def sent_sizes(self):
        reply = self.collcast("whatif", "hdr", "run.trace", "--goal", "run.goal", "--quick")
        self.assertEqual([warning for warning in reply["warnings"] if "too few cores" not in warning], [])
        return collections.Counter(map(int, re.findall(r"send (\d+)b", (self.work / "run.goal").read_text())))

    def check_kinds(self, compiler, launcher):
        subprocess.run([compiler, "-w", SOURCES / "traced.c", "-o", self.work / "traced"], check=True)
        self.trace(launcher, "./traced", "kinds")
        sizes = {size: count for size, count in self.sent_sizes().items() if size > 100}
        self.assertEqual(sizes, {101: 4, 102: 4, 103: 4, 104: 12, 105: 2, 106: 12, 107: 2, 108: 1, 109: 6})

    @needs_mpi
    def test_every_kind_of_call_under_open_mpi(self):
        self.check_kinds("mpicc", mpirun(4))

    @needs_mpi
    @needs(MPICH_4)
    def test_every_kind_of_call_under_mpich(self):
        self.check_kinds("mpicc.mpich", "mpiexec.mpich -np 4")

    @needs_mpi
    def test_fortran(self):
        for interface in ("HEADER", "F08"):
            subprocess.run(["mpif90", "-w", f"-D{interface}", SOURCES / "calls.F90", "-o", "fortran"], cwd=self.work, check=True)
            self.trace(mpirun(2), "./fortran")
            sizes = self.sent_sizes()
            self.assertEqual(sum(size * count for size, count in sizes.items() if size in (200, 400)), 70 * 2 * 400)

    @needs_mpi
    def test_the_late_rank_is_named_and_a_damaged_trace_is_refused(self):
        subprocess.run(["mpicc", SOURCES.parent / "patterns.c", "-o", self.work / "patterns"], check=True)
        self.trace(mpirun(4), "./patterns", "halo", 30)
        reply = self.collcast("whatif", "hdr", "run.trace", "--ppn", 1, "--timeline", "run.json", "--against", "ndr")
        self.assertEqual(reply["late_ranks"][0]["rank"], 2)
        self.assertEqual(len(reply["tolerances"]), 3)
        self.assertGreater(len(json.loads((self.work / "run.json").read_text())["traceEvents"]), 4 * 30)
        self.refuses("profile of the same run", "whatif", "hdr", "run.trace", "--nodes", 64)
        whole = (self.work / "run.trace").read_bytes()
        for damaged in (whole[:-40], whole[:-40] + bytes([whole[-40] ^ 1]) + whole[-39:]):
            (self.work / "run.trace").write_bytes(damaged)
            self.refuses("rank 3", "whatif", "hdr", "run.trace")


class OnPlainLinks(CommandTest):
    """A message of n bytes takes 10 + n / 1000 µs."""

    def setUp(self):
        super().setUp()
        self.collcast("machine", "--alpha-beta", "alpha=10000,beta=1", "-o", "plain")

    def write_archive(self, last_collective):
        with otf2.writer.open(str(self.work / "scorep"), timer_resolution=10**6) as archive:
            known = archive.definitions
            root = known.system_tree_node("cluster")
            processes = [known.location_group(f"MPI Rank {rank}", system_tree_parent=known.system_tree_node(f"node{rank}", parent=root))
                         for rank in range(2)]
            writers = [archive.event_writer("Master thread", group=process) for process in processes]
            known.group("", GroupType.COMM_LOCATIONS, Paradigm.MPI, members=list(known.locations))
            # Its ranks are in the reverse of the world's order.
            comm = known.comm("reversed", known.group("reversed", GroupType.COMM_GROUP, Paradigm.MPI, members=[1, 0]))

            def call(rank, name, begin, end, record=lambda writer: None):
                region = known.region(name, paradigm=Paradigm.MPI)
                writers[rank].enter(begin, region)
                record(writers[rank])
                writers[rank].leave(end, region)

            for rank in range(2):
                call(rank, "MPI_Init", 0, 1000)
            call(0, "MPI_Send", 1500, 1510, lambda writer: writer.mpi_send(1500, 0, comm, 7, 30000))
            call(1, "MPI_Irecv", 1000, 1000, lambda writer: writer.mpi_irecv_request(1000, 42))
            call(1, "MPI_Wait", 1100, 1600, lambda writer: writer.mpi_irecv(1600, 1, comm, 7, 30000, 42))
            for rank in range(2):
                begin = 1600 if rank else 1510
                call(rank, "MPI_Collective", begin, 1700, lambda writer, rank=rank: writer.mpi_collective_end(
                    1700, last_collective, comm, 0, 16000 * rank, 8000))
                call(rank, "MPI_Finalize", 1700, 1800)
        return self.work / "scorep" / "traces.otf2"

    def test_an_otf2_archive_is_replayed(self):
        reply = self.collcast("whatif", "plain", self.write_archive(CollectiveOp.BCAST))
        self.assertAlmostEqual(reply["replayed_us"], 500 + (10 + 30) + (10 + 8))
        self.assertEqual((reply["measured_us"], reply["priced_share"], reply["late_ranks"][0]["host"]), (700, 1, "node0"))

    def test_what_otf2_cannot_describe_is_not_priced(self):
        anchor = self.write_archive(CollectiveOp.ALLTOALLV)
        self.assertAlmostEqual(self.collcast("whatif", "plain", anchor)["priced_share"], 1 - (190 + 100) / 2 / 700)
        (self.work / "scorep" / "traces" / "1.evt").unlink()
        self.refuses("rank 1", "whatif", "plain", anchor)

    def times_us(self, collective, table, *flags):
        reply = self.collcast("predict", "plain", "--collective", collective, "--counts", self.write("counts.csv", table), *flags)
        return {row["algorithm"]: round(row["time_us"], 6) for row in reply["predictions"]}

    def test_even_counts_cost_what_the_even_collective_does(self):
        for uneven, algorithm, table in [("alltoallv", "pairwise", "from,to,bytes\n" + "".join(f"{a},{b},5000\n" for a in range(6) for b in range(6))),
                                         ("allgatherv", "ring", "Sizes\r\n\r\nRank;Bytes\r\n" + "".join(f"{a};5000\r\n" for a in range(6)))]:
            self.assertEqual(self.times_us(uneven, table, "--algorithm", algorithm), {algorithm: 5 * (10 + 5)})

    def test_a_root_takes_its_blocks_in_turn(self):
        for collective in ("gatherv", "scatterv"):
            self.assertEqual(self.times_us(collective, "rank,bytes\n0,1000\n1,9000\n2,3000\n", "--root", 1)["in_turn"], 11 + 13)

    def test_counts_compare_two_machines(self):
        self.collcast("machine", "--alpha-beta", "alpha=20000,beta=2", "-o", "half")
        reply = self.collcast("predict", "plain", "--collective", "alltoallv", "--counts", self.write("c.csv", "from,to,bytes\n0,1,8\n"), "--against", "half")
        self.assertAlmostEqual(reply["predictions"][0]["ratio"], 0.5)

    def test_bad_counts(self):
        for cause, table in {"counts.csv:3: an earlier row": "from,to,bytes\n0,1,8\n0,1,9\n", "columns from, to and bytes": "from,bytes\n0,8\n",
                             "counts.csv:2": "from,to,bytes\n#N/A,1,8\n1,0,8\n", "no rows": "from,to,bytes\n", "needs a header": "0,1,8\n"}.items():
            self.refuses(cause, "predict", "plain", "--collective", "alltoallv", "--counts", self.write("counts.csv", table))
