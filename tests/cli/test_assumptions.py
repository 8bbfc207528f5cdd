"""What tables and remedies take for granted, and how they say so."""

import json
import shutil
import unittest

from support import CommandTest

SELECT = ("select", "ethernet-10g", "--ranks", "4,6", "--format", "openmpi")
SHARED_NODES = ("select", "hdr", "--format", "openmpi", "--library", "openmpi:5.0", "--ranks", 16, "--ppn", 4, "--collectives", "allreduce,bcast", "--min-gain", 0)
REDUCTIONS = {"allreduce", "reduce", "reduce_scatter"}


def changes(reply):
    return [rule for rule in reply["rules"] if rule["algorithm"] != "default"]


class Words(CommandTest):
    def test_each_word_admits_its_own_rules_and_gains_what_was_said(self):
        safe = self.collcast(*SELECT)
        self.assertEqual({rule["assumes"] for rule in changes(safe)}, {""})
        self.assertIn("# Assumes nothing", safe["table"])
        summary = self.run_collcast(*SELECT).stderr
        for word, is_for_reductions in (("commutative", True), ("same-datatypes", False)):
            reply = self.collcast(*SELECT, "--assume", word)
            self.assertEqual({(rule["assumes"], rule["collective"] in REDUCTIONS) for rule in changes(reply) if rule["assumes"]}, {(word, is_for_reductions)})
            self.assertIn(f"# Assumes {word}:", reply["table"])
            self.assertNotIn(word, reply["further_gains"])
            self.assertAlmostEqual(reply["expected_gain"] / safe["expected_gain"], safe["further_gains"][word], delta=0.01)
            self.assertIn(f"--assume {word} would gain about {safe['further_gains'][word]:.2f}× more", summary)

    def test_words_as_people_type_them(self):
        both = self.collcast(*SELECT, "--assume", "commutative,same-datatypes")["table"]
        self.assertEqual(self.collcast(*SELECT, "--assume", "Same_Datatypes, commutative,")["table"], both)
        request = {"command": "select", "machine": "ethernet-10g", "ranks": [4, 6], "format": "openmpi", "assume": "commutative,same-datatypes"}
        self.assertEqual(json.loads(self.run_collcast("api", input=json.dumps(request)).stdout)["table"], both)
        self.refuses("commutative", *SELECT, "--assume", "comutative")
        self.refuses("contradicts --op noncommutative", *SELECT, "--assume", "commutative", "--op", "noncommutative")
        self.assertEqual(self.collcast(*SELECT, "--op", "noncommutative")["assumes"], "")

    def test_the_change_in_sums_is_told_once_or_avoided(self):
        done = self.run_collcast(*SELECT, "-o", "rules")
        self.assertEqual((done.stdout + done.stderr).count("last bits"), 1)
        reply = self.collcast(*SELECT, "--same-sums", "--assume", "commutative,same-datatypes")
        self.assertTrue(changes(reply))
        self.assertFalse(REDUCTIONS & {rule["collective"] for rule in reply["rules"]})
        self.assertNotIn("last bits", " ".join(reply["warnings"]))
        self.assertEqual(self.collcast(*SELECT, "--same-sums", "--collective", "allreduce")["expected_gain"], 1)
        gpus = ("select", "b200", "--in-network", "sharp-v3", "--format", "nccl", "--ranks", 64, "--ppn", 8, "--collectives", "allgather", "--min-gain", 0)
        self.assertIn("NCCL_COLLNET_ENABLE", self.collcast(*gpus)["environment"])
        self.assertNotIn("NCCL_COLLNET_ENABLE", self.collcast(*gpus, "--same-sums")["environment"])

    def test_audit_names_the_program_that_a_rule_breaks(self):
        self.collcast(*SELECT, "-o", "safe")
        self.assertEqual([each for each in self.collcast("audit", "safe")["findings"] if each["kind"] != "note"], [])
        for rule, word, program in [("2 1 1 1 0 4 0 0", "commutative", "non-commutative operation"), ("7 1 1 1 0 3 0 8192", "same-datatypes", "different datatypes"),
                                    ("7 1 1 1 0 9 0 0", "same-datatypes", "different datatypes"), ("15 1 1 1 0 0 0 0", "same-datatypes", "MPI says are ignored")]:
            rules = self.write("rules", f"1\n{rule}\n")
            [finding] = [each for each in self.collcast("audit", rules)["findings"] if each["kind"] == "hazard"]
            self.assertEqual((finding["assumes"], finding["line"]), (word, 2))
            self.assertIn(program, finding["message"])
            self.assertNotIn("hazard", self.run_collcast("audit", rules, "--assume", word).stdout)
        self.assertIn("passes MPI_IN_PLACE", self.run_collcast("audit", self.write("rules", "1 0 1 1 1 0 7 0 0"), "--library", "openmpi:5.0").stdout)


class WholeOrNotAtAll(CommandTest):
    def test_a_table_that_needs_a_second_file_has_no_variables_without_it(self):
        done = self.run_collcast(*SHARED_NODES)
        self.assertIn("# allreduce", done.stdout)
        self.assertNotIn("export", done.stderr)
        self.assertIn("give -o FILE", done.stderr)
        self.assertEqual([self.collcast(*SHARED_NODES)[key] for key in ("environment", "activate", "mpirun_arguments")], [{}, None, []])

    def test_a_reply_carries_both_files_for_the_path_that_was_named(self):
        carried = self.collcast(*SHARED_NODES, "--path", self.work / "rules")
        self.assertEqual(list(self.work.iterdir()), [])
        written = self.collcast(*SHARED_NODES, "-o", "rules")
        self.assertEqual(carried["environment"], written["environment"])
        self.assertEqual(carried["companion_texts"], {str(self.work / "rules.han"): (self.work / "rules.han").read_text()})

    @unittest.skipUnless(shutil.which("mpicc.mpich"), "there is no MPICH")
    def test_mpich_likewise(self):
        select = ("select", "hdr", "--format", "mpich", "--ranks", 16, "--collectives", "allreduce,bcast", "--min-gain", 0)
        self.assertEqual(self.collcast(*select, "--ppn", 4)["environment"], {})
        self.assertEqual(len(self.collcast(*select, "--ppn", 4, "-o", "tree")["environment"]), 2)
        self.assertEqual(list(self.collcast(*select)["environment"]), ["MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE"])

    def test_a_version_that_would_ignore_the_table_is_refused(self):
        self.refuses("needs Open MPI 6.0", "select", "hdr", "--format", "openmpi-json", "--library", "openmpi:5.0")
        self.refuses("needs NCCL 2.28", "select", "h100", "--format", "nccl", "--library", "nccl:2.27")


class Transports(CommandTest):
    def test_ucx_keeps_the_transports_of_gpus(self):
        self.assertRegex(self.run_collcast("advise", "--nodes", 2, "--ppn", 2, "--provider", "ucx").stdout, r"UCX_TLS='?\^")
