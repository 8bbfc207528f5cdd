"""`tune` for a program: on a pretended machine whose truth is known, and under real MPI."""

import json
import os
import shutil
import signal
import subprocess

from support import BUILD, ROOT, CommandTest, mpirun, needs_mpi, wait_until

PROFILE = "collective,bytes,ranks,ranks_per_node,time_s,calls\nallreduce,262144,6,1,1,100\n"
LOADED = '[ -n "$OMPI_MCA_coll_tuned_dynamic_rules_filename" ]'


class OnAPretendedMachine(CommandTest):
    def setUp(self):
        super().setUp()
        self.tune = ["tune", "--launcher", "env", "--probe", ROOT / "tests/cli/pretend_probe.py", "--profile", self.write("p.csv", PROFILE),
                     "--assume", "commutative", "--format", "openmpi", "-o", "rules"]

    def files(self):
        return {path.name for path in self.work.iterdir()} - {"p.csv"}

    def test_a_profile_gets_a_rule_for_its_call_with_a_true_gain(self):
        reply = self.collcast(*self.tune)
        [call] = reply["verified"]
        self.assertEqual((reply["verdict"], call["algorithm"], call["bytes"]), ("use the table", "ring", 262144))
        self.assertTrue(1.9 < call["gain_low"] < 2 < call["gain_high"] < 2.1)
        self.assertEqual(reply["environment"]["OMPI_MCA_coll_tuned_dynamic_rules_filename"], str(self.work / "rules"))
        self.assertEqual(self.files(), {"rules"})

    def test_a_profile_from_a_file_proves_nothing_of_the_program(self):
        self.write("p.csv", PROFILE.replace("calls", "calls,op,partial").replace("100", "100,sum,no"))
        reply = self.collcast(*[word for word in self.tune if word not in ("--assume", "commutative")])
        self.assertEqual((reply["verdict"], reply["assumes"]), ("keep the default", ""))
        self.assertIn("commutative", reply["further_gains"])
        self.assertEqual(self.collcast(*self.tune, "--same-sums")["rules"], [])

    def test_a_trial_that_cannot_tell_is_inconclusive_and_keeps_its_rules(self):
        # Every other pair of runs is slow, with the table and without.
        noisy = ["--", "sh", "-c", 'echo >> runs; [ $(($(wc -l < runs) / 2 % 2)) = 0 ] || sleep 0.1']
        reply = json.loads(self.run_collcast(*self.tune, "--json", *noisy).stdout)
        self.assertEqual((reply["verdict"], reply["rules"]), ("inconclusive", []))
        self.assertIn("nodes that nothing else uses", reply["to_decide"])
        self.assertEqual(reply["unproved"]["environment"]["OMPI_MCA_coll_tuned_dynamic_rules_filename"], str(self.work / "rules.unproved"))
        self.assertEqual(["ring" in (self.work / name).read_text() for name in ("rules", "rules.unproved")], [False, True])
        (self.work / "runs").unlink()
        self.assertRegex(self.run_collcast(*self.tune, *noisy).stdout, r"inconclusive(.|\n)*kept in .*rules.unproved(.|\n)*export ")

    def test_every_run_gets_the_input_of_a_pipe(self):
        self.run_collcast(*self.tune, "--", "sh", "-c", f"cat >> seen; {LOADED} || sleep 0.1", input="deck\n")
        self.assertRegex((self.work / "seen").read_text(), r"^(deck\n){9,}$")
        self.assertEqual(len((self.work / "seen").read_text().split()) % 2, 1)

    def test_a_second_command_with_the_same_output_is_refused_and_spoils_nothing(self):
        first = self.start([BUILD / "collcast", *self.tune, "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                           env={**os.environ, "PRETEND_FAULT": "touch begun; until [ -e go ]; do sleep 0.05; done"})
        wait_until((self.work / "begun").exists)
        journal = (self.work / "rules.journal").read_text()
        self.refuses("another tune is running", *self.tune)
        self.assertEqual((self.work / "rules.journal").read_text(), journal)
        self.write("go", "")
        self.assertEqual(json.load(first.stdout)["verdict"], "use the table")

    def test_a_program_that_gains_gets_the_table(self):
        output = self.run_collcast(*self.tune, "--", "sh", "-c", f"{LOADED} || sleep 0.3").stdout
        self.assertRegex(output, r"sh took .* without the rules and .* under them, over \d+ runs in turns(.|\n)*To use them:\n  export ")

    def test_a_program_that_loses_or_fails_keeps_the_default(self):
        for under_table in ("sleep 0.2", "exit 3"):
            reply = json.loads(self.run_collcast(*self.tune, "--json", "--", "sh", "-c", f"if {LOADED}; then {under_table}; fi").stdout)
            self.assertEqual((reply["verdict"], reply["rules"]), ("keep the default", []))
            self.assertLess(reply["application"]["speedup"] or 0, 1)
            self.assertNotIn("ring", (self.work / "rules").read_text())
        self.assertIn("failed or hung", " ".join(reply["warnings"]))

    def test_a_program_that_fails_by_itself_leaves_nothing(self):
        done = self.run_collcast(*self.tune, "--", "sh", "-c", "echo no input; exit 3", status=2)
        self.assertRegex(done.stderr, "no input\n.*sh failed with status 3")
        self.assertEqual(self.files(), set())

    def test_a_failed_or_killed_trial_leaves_only_the_journal(self):
        self.refuses("failed with status", *self.tune, env={**os.environ, "PRETEND_FAULT": "exit 1"})
        self.assertEqual(self.files(), {"rules.journal"})
        for stop in (signal.SIGTERM, signal.SIGKILL):
            process = self.start([BUILD / "collcast", *self.tune], env={**os.environ, "PRETEND_FAULT": "touch begun; sleep 30"}, stderr=subprocess.DEVNULL)
            wait_until(lambda: self.files() == {"rules.journal", "rules.trial", "begun"}, seconds=20)
            (self.work / "begun").unlink()
            process.send_signal(stop)
            process.wait()
            wait_until(lambda: self.files() == {"rules.journal"}, seconds=10)

    def test_a_starved_probe_is_given_longer(self):
        done = self.run_collcast(*self.tune, "--budget", 100, "--json", env={**os.environ, "PRETEND_BUSY_S": "30"})
        self.assertIn("probing for longer", done.stderr)
        self.assertEqual(json.loads(done.stdout)["verdict"], "use the table")

    def test_a_run_that_timed_too_little_does_not_spoil_the_next(self):
        self.refuses("raise --budget", *self.tune, "--budget", 1, env={**os.environ, "PRETEND_BUSY_S": "30"})
        self.assertEqual(self.files(), {"rules.journal"})
        self.assertEqual(self.collcast(*self.tune)["verdict"], "use the table")

    def test_what_cannot_work_is_refused_before_any_launch(self):
        tune = [word if word != "env" else "touch launched" for word in self.tune if word not in ("--format", "openmpi")]
        self.refuses("a plan is tuned inside a program", *tune, "--format", "plan")
        self.refuses("--runs: this counts the runs of a program", *tune, "--runs", 1)
        self.refuses("but not of Intel MPI", *tune, env={**os.environ, "PRETEND_LIBRARY": "Intel(R) MPI Library 2021.10"})
        self.refuses("holds no MPICH selection tree", *tune, "--mpich-tree", "p.csv", env={**os.environ, "PRETEND_LIBRARY": "MPICH 4.0.2"})
        self.refuses("--bytes: the program's own calls", *tune, "--bytes", "1K")
        self.refuses("is an input", *tune, "--save-machine", "p.csv")
        self.refuses("is also written", *tune, "--save-machine", "rules")
        self.assertEqual(self.files(), set())


@needs_mpi
class UnderOpenMpi(CommandTest):
    def test_what_the_profiled_run_showed_is_assumed_and_said(self):
        subprocess.run(["mpicc", "-pthread", ROOT / "tests/mpi/profiled/calls.c", "-o", self.work / "calls"], check=True)
        # The pretended machine, on which the ring wins, with the real program and profiler.
        (self.work / "libcollcast-profiler.so").symlink_to(BUILD / "libcollcast-profiler.so")
        shutil.copy(ROOT / "tests/cli/pretend_probe.py", self.work)
        launcher = self.write("launch", f'case "$*" in *collcast-profiler*) exec {mpirun(6)} "$@";; *pretend*) exec "$@";; esac; {LOADED} || sleep 0.2')
        for job, assumes in (("sums", "commutative"), ("ordered-sums", "")):
            reply = json.loads(self.run_collcast("tune", "--launcher", f"sh {launcher}", "--probe", "pretend_probe.py", "--format", "openmpi", "-o", "rules", "--json", "--", "./calls", job).stdout)
            self.assertEqual(reply["assumes"], assumes, reply["warnings"])
            self.assertEqual(any("held on every rank" in each for each in reply["assumed"]), bool(assumes))
            self.assertIn(f"# Assumes {assumes or 'nothing'}", reply["table"])

    def test_one_command_profiles_tunes_and_feeds_whatif(self):
        subprocess.run(["mpicc", "-pthread", ROOT / "tests/mpi/profiled/calls.c", "-o", self.work / "calls"], check=True)
        reply = json.loads(self.run_collcast("tune", "--launcher", mpirun(4), "--budget", 6, "--save-machine", "m.json", "--save-profile", "p.csv",
                                             "--format", "openmpi", "-o", "rules", "--json", "--", "./calls", "kinds").stdout)
        self.assertGreater(reply["timed"], 0)
        self.assertEqual(reply["verdict"] == "use the table", (reply["application"]["speedup_low"] or 0) > 1)
        unproved = {"rules.unproved"} if reply["verdict"] == "inconclusive" else set()
        self.assertEqual({path.name for path in self.work.iterdir()}, {"calls", "m.json", "p.csv", "rules", *unproved})
        self.collcast("audit", "rules")
        self.assertNotIn("--profiled-on", " ".join(self.collcast("whatif", "m.json", "p.csv", "--tune")["assumed"]))
