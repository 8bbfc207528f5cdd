"""`profile` on programs whose calls are known."""

import csv
import json
import re
import shutil
import subprocess
import unittest

from support import BUILD, ROOT, CommandTest, mpirun, needs_mpi

SOURCES = ROOT / "tests" / "mpi" / "profiled"
KINDS = {("allreduce", 800, 4, "double", "sum"): 100, ("allreduce", 4, 4, "int32", "max"): 3, ("reduce", 32, 4, "double", "noncommutative"): 2,
         ("bcast", 84, 4, "derived", None): 1, ("barrier", 0, 4, None, None): 1, ("gather", 24, 4, "float", None): 1,
         ("scatter", 9, 4, "char", None): 1, ("allgather", 16, 4, "int64", None): 1, ("alltoall", 88, 4, "double", None): 1,
         ("reduce_scatter", 40, 4, "double", "min"): 1, ("bcast", 128, 2, "double", None): 40}


def counts(reply):
    return {tuple(row[key] for key in ("collective", "bytes", "ranks", "datatype", "op")): row["calls"] for row in reply["calls"]}


def others(reply):
    return {row["name"]: row["calls"] for row in reply["unmodelled"]}


class ProfileTest(CommandTest):
    suffix = ""
    probe = BUILD / "collcast-probe"
    launcher = staticmethod(mpirun)

    def setUp(self):
        super().setUp()
        subprocess.run(["mpicc" + self.suffix, "-pthread", SOURCES / "calls.c", "-o", self.work / "calls"], check=True)

    def command(self, ranks, *program, flags=()):
        return ["profile", "--launcher", self.launcher(ranks), "--probe", self.probe, "-o", "profile.csv", *flags, "--", *program]

    def profile(self, ranks, *program, flags=()):
        done = self.run_collcast(*self.command(ranks, *program, flags=["--json", *flags]))
        return {**json.loads(done.stdout), "output": done.stderr}

    def check_c(self):
        for flags in ([], ["--no-wait"]):
            reply = self.profile(4, "calls", "kinds", flags=flags)
            self.assertEqual(counts(reply), KINDS)
            self.assertEqual(others(reply), {"MPI_Init_thread": 1, "MPI_Alltoallv": 1, "MPI_Comm_split": 1, "MPI_Send": 0.5, "MPI_Recv": 0.5})
            self.assertEqual({row["wait_s"] is None for row in reply["calls"]}, {bool(flags)})
            self.assertEqual([row["collective"] for row in reply["calls"] if row["commutes"] is False], ["reduce"])

    def check_fortran(self):
        for interface in ("HEADER", "MODULE", "F08"):
            subprocess.run(["mpif90" + self.suffix, "-w", f"-D{interface}", SOURCES / "calls.F90", "-o", "fortran"], cwd=self.work, check=True)
            reply = self.profile(2, "./fortran")
            self.assertEqual(counts(reply), {("allreduce", 400, 2, "double", "sum"): 70, ("bcast", 48, 2, "complex128", None): 1,
                                             ("barrier", 0, 2, None, None): 1}, interface)
            self.assertEqual(others(reply), {"MPI_Init": 1, "MPI_Scan": 1}, interface)

    def check_threads(self):
        self.assertEqual(counts(self.profile(2, "./calls", "threads")), {("allreduce", 8, 2, "double", "sum"): 600})


@needs_mpi
class UnderOpenMpi(ProfileTest):
    def test_counts_and_sizes_are_exact_in_c(self):
        self.check_c()
        with (self.work / "profile.csv").open() as file:
            rows = list(csv.DictReader(file))
        self.assertEqual(sum(float(row["calls"]) for row in rows if row["collective"] == "allreduce"), 103)

    @unittest.skipUnless(shutil.which("gfortran"), "there is no Fortran compiler")
    def test_counts_and_sizes_are_exact_in_fortran(self):
        self.check_fortran()

    def test_threads(self):
        self.check_threads()

    def assert_one_of_two_waits(self, reply):
        slept_s = float(re.search(r"slept (\S+)", reply["output"])[1])
        call = next(row for row in reply["calls"] if row["collective"] == "allreduce")
        self.assertAlmostEqual(call["wait_s"] / (slept_s / 2), 1, delta=0.1)
        self.assertLess(call["span_s"], slept_s / 2)

    def test_a_late_rank_shows_as_waiting(self):
        self.assert_one_of_two_waits(self.profile(2, "./calls", "late"))

    def test_waiting_is_measured_between_clocks_that_differ(self):
        if subprocess.run(["unshare", "--time", "--fork", "true"], capture_output=True, check=False).returncode != 0:
            self.skipTest("time namespaces are not allowed here")
        shifted = 'exec unshare --time --fork --monotonic $((1000 - 900 * OMPI_COMM_WORLD_RANK)) ./calls late'
        self.assert_one_of_two_waits(self.profile(2, "sh", "-c", shifted))

    def test_many_sizes_are_merged_and_none_is_lost(self):
        sizes = 30000
        reply = self.profile(2, "./calls", "sizes", sizes)
        self.assertLessEqual(len(reply["calls"]), 2000)
        self.assertEqual(sum(row["calls"] for row in reply["calls"]), sizes)
        self.assertAlmostEqual(sum(row["calls"] * row["bytes"] for row in reply["calls"]) / (sizes * (sizes + 1) / 2), 1, 4)
        self.assertIn("merged", reply["warnings"][0])

    def test_input_output_and_status_pass_through(self):
        done = self.run_collcast(*self.command(2, "./calls", "echo", 3), input="said\nwith no end of line", status=3)
        self.assertEqual(done.stdout, "said\nwith no end of line")
        self.assertIn("MPI_Init_thread", (self.work / "profile.csv").read_text())

    def test_a_failure_leaves_a_message_and_no_file(self):
        for status, cause, *program in [(134, "failed with status 134", "./calls", "crash"), (127, "cannot run absent", "absent"),
                                        (2, "linked dynamically with MPI", "true")]:
            self.assertIn(cause, self.run_collcast(*self.command(2, *program), status=status).stderr)
            self.assertEqual([path.name for path in self.work.iterdir()], ["calls"])


@needs_mpi
@unittest.skipUnless(shutil.which("mpicxx.mpich") and shutil.which("gfortran"), "there is no MPICH")
class UnderMpich(ProfileTest):
    suffix = ".mpich"
    launcher = staticmethod(lambda ranks: f"mpiexec.mpich -n {ranks}")

    def test_with_the_profiler_of_a_probe_only_build(self):
        self.assertIn("built for another MPI library", self.run_collcast(*self.command(2, "./calls"), status=2).stderr)
        for step in (["-S", ROOT, "-B", "mpich", "-DCOLLCAST_PROBE_ONLY=ON", "-DMPI_CXX_COMPILER=mpicxx.mpich", "-DCMAKE_BUILD_TYPE=None"],
                     ["--build", "mpich", "--target", "collcast-profiler", "--parallel", "2"]):
            subprocess.run(["cmake", *step], cwd=self.work, check=True, stdout=subprocess.DEVNULL)
        # Only its folder matters here, and building it would take long.
        self.probe = shutil.copy(BUILD / "collcast-probe", self.work / "mpich")
        self.check_c()
        self.check_fortran()
        self.check_threads()
