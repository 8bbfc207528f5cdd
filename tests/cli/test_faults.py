"""Being killed, a full disk, a closed pipe and a read-only folder."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path
from unittest import mock

from support import BUILD, EXAMPLES, ROOT, CommandTest, mpirun, needs_mpi, wait_until

FIT = ("fit", EXAMPLES / "pingpong.csv")
NOBODY = 65534


def processes_with(marker):
    """Ids and program names."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if marker.encode() in (line := (folder / "cmdline").read_bytes()):
                found[int(folder.name)] = os.path.basename(line.split(b"\0")[0].decode())
        except OSError:
            pass
    return found


def file_size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


class FaultTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.output = self.write("output", "old")

    def assert_untouched(self, *others):
        self.assertEqual(self.output.read_text(), "old")
        self.assertEqual({path.name for path in self.work.iterdir()}, {"output", *others})

    def launch(self, *arguments):
        # Tests that run in the background inherit an ignored SIGINT.
        return self.start([BUILD / "collcast", *arguments, "-o", self.output], stderr=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))


class Writing(FaultTest):
    def test_a_full_disk(self):
        self.refuses("nothing was changed", *FIT, "-o", self.output, preexec_fn=file_size_limit(100))
        self.assert_untouched()
        self.refuses("No space left", *FIT, "-o", "/dev/full")

    def test_every_command_that_writes_leaves_the_old_file_on_a_full_disk(self):
        call = ("--collective", "allreduce", "--ranks", 4, "--bytes", 8)
        timings = self.write("timings", "collective,algorithm,ranks,bytes,time_us\n" + "".join(
            f"allreduce,ring,4,{8 << size},{9 + (1 << size) / 100}\n" for size in range(16)))
        rules = self.write("rules", "0\n")
        matrix = self.write("matrix", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n2 2 1\n")
        for command in [("import", timings), ("machine", "hdr"), ("presets",), ("algorithms",), ("manual",), ("predict", "hdr", *call),
                        ("schedule", *call, "--algorithm", "ring"), ("validate", "hdr", timings), ("diagnose", timings), ("audit", rules),
                        ("select", "hdr", "--collective", "barrier", "--ranks", 2), ("advise", "--nodes", 2, "--ppn", 2),
                        ("whatif", "hdr", self.write("profile", "collective,bytes,ranks,time_s\nbcast,8,2,1\n")),
                        ("spmv", "hdr", matrix, "--nodes", 1, "--cores-per-node", 2), ("report", "hdr", "--ranks", 2, "--collective", "barrier")]:
            with self.subTest(command[0]):
                self.refuses("nothing was changed", *command, "-o", self.output, preexec_fn=file_size_limit(8))
                self.assert_untouched("timings", "rules", "matrix", "profile")

    def probe(self, before=":", after=":"):
        """Of a pretended machine, with these shell commands around the launch."""
        return ("probe", "--launcher", f"""sh -c '{before}; "$@"; {after}' sh""", "--probe", ROOT / "tests/cli/pretend_probe.py")

    def test_a_probe_finds_a_full_disk_before_it_launches(self):
        self.refuses("nothing was changed", *self.probe("touch launched"), "-o", self.output, preexec_fn=file_size_limit(50_000))
        self.refuses("No space left", *self.probe("touch launched"), "-o", "/dev/full")
        self.assert_untouched()

    def test_a_probe_keeps_its_timings_if_the_write_or_the_launch_fails_later(self):
        environment, spare = self.elsewhere()
        for after in ("rmdir folder", "exit 3"):
            (self.work / "folder").mkdir(exist_ok=True)
            done = self.run_collcast(*self.probe(after=after), "-o", "folder/run.json", status=2, env=environment)
            [kept] = spare.iterdir()
            self.assertIn(f"written to {kept}", done.stderr)
            self.assertEqual(len(self.collcast("import", kept)["measurements"]), 9)
            kept.unlink()
        # Now no disk has room.
        done = self.run_collcast(*self.probe(after="prlimit --pid $PPID --fsize=10"), "-o", self.output, status=2, env=environment)
        self.assertEqual((len(json.loads(done.stdout)["measurements"]), list(spare.iterdir())), (9, []))

    def test_a_write_that_is_killed_leaves_no_draft(self):
        # This library kills its program when the draft is written but not yet in place.
        self.write("kill.c", "#include <signal.h>\nint fsync(int file) { return raise(SIGKILL + 0 * file); }\n")
        subprocess.run(["cc", "-shared", "-fPIC", "kill.c", "-o", "kill.so"], cwd=self.work, check=True)
        self.run_collcast(*FIT, "-o", self.output, status=-signal.SIGKILL, env={**os.environ, "LD_PRELOAD": str(self.work / "kill.so")})
        self.assert_untouched("kill.c", "kill.so")

    def test_no_input_is_replaced_unasked(self):
        timings = self.write("timings", FIT[1].read_text())
        (self.work / "alias").symlink_to(timings)
        for command in [("fit", timings), ("import", timings), ("diagnose", timings), ("whatif", "hdr", timings), ("machine", timings),
                        ("profile", "--launcher", "true", "--", "program", timings)]:
            self.refuses("is an input of this command", command[0], "-o", "alias", *command[1:])
        self.assertEqual(timings.read_text(), FIT[1].read_text())
        self.run_collcast("fit", timings, "-o", timings, "--overwrite")
        self.assertIn("collcast-machine", timings.read_text())

    @needs_mpi
    def test_the_probe_replaces_its_matrix_only_if_asked(self):
        text = "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n2 2 1\n"
        matrix = self.write("matrix", text)
        probe = [*mpirun(1).split(), BUILD / "collcast-probe", "--spmv", matrix, "--budget", "0.2", "-o", "matrix"]
        done = subprocess.run(probe, cwd=self.work, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 2)
        self.assertIn("is an input of this command", done.stderr)
        self.assertEqual(matrix.read_text(), text)
        subprocess.run([*probe, "--overwrite"], cwd=self.work, capture_output=True, check=True)
        self.assertIn("collcast-measurements", matrix.read_text())

    def test_a_missing_or_read_only_folder(self):
        self.refuses("No such file", *FIT, "-o", "absent/m.json")
        # Root may write anywhere, and others may not reach the build.
        shutil.copy(BUILD / "collcast", self.work)
        self.work.chmod(0o555)
        self.addCleanup(self.work.chmod, 0o700)
        for command in (["machine", "hdr"], ["probe"], ["tune"]):
            done = subprocess.run(["./collcast", *command, "-o", "output"], cwd=self.work, capture_output=True, text=True, check=False,
                                  user=NOBODY if os.geteuid() == 0 else None)
            self.assertEqual(done.returncode, 2)
            self.assertRegex(done.stderr, "cannot write output: Permission denied.*name another file with -o")
        self.assert_untouched("collcast")

    def test_a_closed_pipe(self):
        request = json.dumps({"command": "presets"}) + "\n"
        for command in (["algorithms"], ["api"], ["report", "hdr", "--ranks", "2", "--collective", "barrier"]):
            reader, writer = os.pipe()
            os.close(reader)
            done = subprocess.run([BUILD / "collcast", *command], input=request, stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
            os.close(writer)
            self.assertEqual((done.returncode, "the pipe closed" in done.stderr), (2, True), done.stderr)

    def test_a_killed_fit(self):
        os.mkfifo(self.work / "timings")
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            process = self.launch("fit", "timings")
            (self.work / "timings").write_text("collective,algorithm,ranks,bytes,time_us\n" + "".join(
                f"allreduce,nonoverlapping,{ranks},{8 << size},{ranks + size}\n" for ranks in range(900, 1000) for size in range(20)))
            time.sleep(0.2)
            process.send_signal(stop)
            self.assertEqual(process.wait(), -stop)
            self.assertEqual(process.stderr.read().endswith("interrupted. No file was left half written.\n"), stop != signal.SIGKILL)
            self.assert_untouched("timings")


@needs_mpi
class Launching(FaultTest):
    def setUp(self):
        super().setUp()
        patch = mock.patch.dict(os.environ, self.elsewhere()[0])
        patch.start()
        self.addCleanup(patch.stop)
        self.marker = str(random.randrange(10**8, 10**9))
        # A site's script often stays between collcast and the real launcher.
        self.launcher = f"""sh -c '{mpirun(2)} "$@"; exit $?' {self.marker}"""

    def start_probe(self):
        process = self.launch("probe", "--launcher", self.launcher, "--seed", int(self.marker) % 1000, "--algorithms", self.marker)
        while "probe: " not in process.stderr.readline():
            self.assertIsNone(process.poll())
        return process

    def test_failed_launches(self):
        for cause, *options in [("cannot run no-such-mpirun", "no-such-mpirun -np 2"), ("at least 2 ranks", mpirun(1)),
                                ("before the probe had finished", "true"),
                                ("--timeout", f"""sh -c 'trap "" TERM; sleep 60.{self.marker}; :'""", "--timeout", 0.2)]:
            self.refuses(cause, "probe", "--launcher", *options, "-o", self.output)
        wait_until(lambda: not processes_with(self.marker), seconds=10)
        self.assert_untouched()

    def test_a_dead_rank(self):
        process = self.start_probe()
        os.kill(next(id for id, name in processes_with(self.marker).items() if name == "collcast-probe"), signal.SIGKILL)
        self.assertEqual(process.wait(60), 2)
        self.assertIn("a rank died", process.stderr.read())
        wait_until(lambda: not processes_with(self.marker), seconds=10)
        self.assert_untouched()

    def test_no_rank_outlives_a_killed_probe(self):
        for stop in (signal.SIGINT, signal.SIGKILL):
            process = self.start_probe()
            self.assertEqual(list(processes_with(self.marker).values()).count("collcast-probe"), 2)
            process.send_signal(stop)
            self.assertEqual(process.wait(), -stop)
            wait_until(lambda: not processes_with(self.marker), seconds=10)
            self.assert_untouched()

    def test_tune_goes_on_after_a_full_disk_and_after_being_killed(self):
        # The limit is on collcast alone, since MPI has files of its own.
        launcher = f"sh -c 'ulimit -f unlimited; exec {mpirun(3)} \"$@\"' sh"
        arguments = ["tune", "--launcher", launcher, "--bytes", "1K:256K", "--budget", 10, "--min-gain", 0]
        self.refuses("is the disk full", *arguments, "-o", self.output,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, resource.RLIM_INFINITY)))
        self.assert_untouched("output.journal")
        process = self.launch(*arguments)
        journal = self.work / "output.journal"
        wait_until(lambda: "\nforced " in journal.read_text())
        process.kill()
        process.wait()
        saved = journal.read_text().count('"time_us"')
        self.assert_untouched("output.journal")
        done = self.run_collcast(*arguments, "-o", self.output, "--json")
        self.assertIn(f"resuming with {saved} measurements", done.stderr)
        self.assertNotIn("probe: intra_socket", done.stderr)
        reply = json.loads(done.stdout)
        self.assertTrue(0 < reply["timed"] < reply["candidates"])
        self.assertEqual({path.name for path in self.work.iterdir()} - {"output.unproved"}, {"output"})
        self.collcast("audit", self.output)
