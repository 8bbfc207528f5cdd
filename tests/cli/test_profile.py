"""`profile` on programs whose calls are known."""

import csv
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import unittest

from support import BUILD, PREFIXES, ROOT, CommandTest, mpirun, needs, needs_mpi, wait_until

from mpis import MPICH_3, MPICH_5, OPEN_MPI_5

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
    launcher = staticmethod(mpirun)

    def setUp(self):
        super().setUp()
        subprocess.run(["mpicc" + self.suffix, "-pthread", SOURCES / "calls.c", "-o", self.work / "calls"], check=True)

    def command(self, ranks, *program, flags=()):
        return ["profile", "--launcher", self.launcher(ranks), "-o", "profile.csv", *flags, "--", *program]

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
            self.assertEqual(({row["same_datatypes"] for row in reply["calls"]}, reply["partial"]), ({True}, False))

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

    def test_what_is_typed_at_a_terminal_passes_through(self):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        process = self.start(["setsid", "--ctty", BUILD / "collcast", *self.command(2, "./calls", "echo")], stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        os.close(terminal)
        os.write(keyboard, b"typed\n\x04")
        self.assertEqual((process.wait(30), process.stdout.read()), (0, "typed\n"))

    def test_datatypes_that_differ_between_ranks_are_seen(self):
        self.assertEqual({row["collective"]: row["same_datatypes"] for row in self.profile(3, "./calls", "mixed")["calls"]},
                         {"bcast": False, "alltoall": True, "allgather": False, "scatter": False})

    def test_no_call_waits_that_would_not_and_no_freeing_is_put_off(self):
        self.assertIn("30 freed", self.profile(2, "./calls", "ahead", flags=["--timeout", 30])["output"])

    def test_ranks_without_the_profiler_hold_up_nothing(self):
        reply = self.profile(2, "./calls", "kinds", ":", "-np", 2, "./calls", "kinds", flags=["--timeout", 30])
        self.assertEqual((counts(reply), reply["partial"]), (KINDS, True))
        self.assertIn("of 2 of the 4 ranks", reply["warnings"][0])

    def test_a_run_that_meets_a_time_limit_keeps_its_profile(self):
        def assert_partial():
            [row] = [row for row in csv.DictReader((self.work / "profile.csv").read_text().splitlines()) if row["collective"] == "barrier"]
            self.assertEqual((row["calls"], row["partial"]), ("50", "yes"))
            self.assertIn("partial", " ".join(self.collcast("whatif", "hdr", "profile.csv")["warnings"]))
            for name in ("profile.csv", "stalled"):
                (self.work / name).unlink(missing_ok=True)
            self.assertEqual([path.name for path in self.work.iterdir()], ["calls"])

        self.assertIn("raise --timeout", self.run_collcast(*self.command(2, "./calls", "stall", flags=["--timeout", 4]), status=2).stderr)
        assert_partial()
        # A batch system tells the whole job to stop.
        process = self.start([BUILD / "collcast", *self.command(2, "./calls", "stall")], stderr=subprocess.DEVNULL)
        wait_until((self.work / "stalled").exists)
        process.terminate()
        self.assertEqual(process.wait(30), 128 + signal.SIGTERM)
        assert_partial()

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

    def test_the_same_profiler_serves(self):
        self.check_c()
        self.check_fortran()
        self.check_threads()


PYTHON = """from array import array
from mpi4py import MPI
world = MPI.COMM_WORLD
total, everyones = array("d", [1] * 5), array("i", [0] * 3)
world.Allreduce(MPI.IN_PLACE, total)
world.Allgatherv(array("i", [7] * (world.rank + 1)), [everyones, [1, 2]])
world.Gatherv(array("i", [world.rank] * (world.rank + 1)), [everyones, [1, 2]] if world.rank == 0 else None)
assert (world.size, total[0], list(everyones)) == (2, 2, [7, 7, 7] if world.rank else [0, 1, 1])
"""


@needs_mpi
class InAnyProcess(CommandTest):
    preloaded = {**os.environ, "LD_PRELOAD": str(BUILD / "libcollcast-profiler.so")}

    def check_python(self, mpi):
        done = self.run_collcast("profile", "--launcher", f"{mpi.launcher} -n 2", "--json", "--", "python", "-c", PYTHON, env=mpi.environment(PREFIXES))
        reply = json.loads(done.stdout)
        self.assertEqual(counts(reply), {("allreduce", 40, 2, "double", "sum"): 1})
        self.assertEqual([others(reply)[name] for name in ("MPI_Allgatherv", "MPI_Gatherv")], [1, 1])

    @needs(OPEN_MPI_5)
    def test_python_under_open_mpi_5(self):
        self.check_python(OPEN_MPI_5)

    @needs(MPICH_5)
    def test_python_with_large_counts(self):
        self.check_python(MPICH_5)

    @needs(MPICH_3)
    def test_python_that_looks_for_large_counts_in_a_library_without_them(self):
        self.check_python(MPICH_3)

    def test_it_brings_no_library_of_its_own(self):
        self.assertNotRegex(subprocess.check_output(["cat", "/proc/self/maps"], env=self.preloaded, text=True), r"libmpi|libstdc")

    def test_an_unknown_mpi_gets_its_calls_as_they_are(self):
        self.write("other.c", "int MPI_Init(void* a, void* b) { return a != b; }\nint PMPI_Comm_rank(void) { return 1; }\n"
                              "int MPI_Bcast(char* data, int count, short type, int root, long comm) { return *data + count + type + root + comm; }\n")
        self.write("main.c", 'int MPI_Init(void*, void*), MPI_Bcast(char*, int, short, int, long);\nint main() { return MPI_Init(0, 0) + MPI_Bcast("\\1", 2, 4, 8, 16); }\n')
        subprocess.run("cc -shared -fPIC other.c -o libother.so && cc main.c ./libother.so -o main", shell=True, cwd=self.work, check=True)
        self.assertIn("failed with status 31", self.run_collcast("profile", "--launcher", "env", "--", "./main", status=31).stderr)
