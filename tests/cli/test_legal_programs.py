"""Programs that MPI allows, in real libraries, under all that a table can name."""

import json
from pathlib import Path

from support import BUILD, PREFIXES, CommandTest, needs, needs_mpi

from legal_programs import KINDS, RANKS, TARGETS, Suite, title_of
from mpis import MPICH_4, OPEN_MPI_4


class LegalTest(CommandTest):
    def suite(self, name):
        return Suite(next(target for target in TARGETS if target.name == name), BUILD, PREFIXES, self.work)

    def assert_all_pass(self, suite, tables, switch="environment"):
        self.assertTrue(tables)
        self.assertEqual({title_of(table): fault for table in tables if (fault := suite.fault_in_admitted_programs(table, switch))}, {})


@needs_mpi
@needs(OPEN_MPI_4)
class UnderOpenMpi(LegalTest):
    def test_all_that_is_named_by_default_is_right_in_every_program(self):
        suite = self.suite("openmpi-4")
        tables = [table for table in suite.together if not table["assumes"]]
        self.assertGreater(sum(len(table["choices"]) for table in tables), 20)
        self.assert_all_pass(suite, tables)

    def test_a_word_admits_only_what_is_right_where_it_holds(self):
        suite = self.suite("openmpi-4")
        # These have every algorithm of Gather, Scatter, Allgather and Alltoall. tests/bench/legal_programs.py runs the rest.
        tables = [table for table in suite.together if table["assumes"] == "same-datatypes"][:6]
        self.assert_all_pass(suite, tables + [table for table in suite.together if table["assumes"] == "commutative"][:2])
        self.assert_all_pass(suite, tables, "forcing")

    def test_each_algorithm_that_needs_a_word_breaks_a_program_without_it(self):
        suite = self.suite("openmpi-4")
        first_of_each = {}
        for table in suite.alone:
            [choice] = table["choices"]
            first_of_each.setdefault((choice["collective"], choice["assumes"] and choice["algorithm"]), table)
        self.assertGreater(len(first_of_each), 15)
        self.assertEqual([title_of(table) for table in first_of_each.values() if not suite.fault_in_excluded_programs(table).startswith("FAILED")], [])

    def test_the_table_that_select_writes(self):
        suite = self.suite("openmpi-4")

        def fault(kinds, *flags):
            reply = self.collcast("select", "ethernet-10g", "--format", "openmpi", "--ranks", f"2,3,4,{RANKS}", "--min-gain", 0.03, "-o", "rules", *flags)
            self.assertGreater(reply["expected_gain"], 1.02)
            return suite.fault({"choices": [{"collective": "all", "algorithm": "", "segment_bytes": 80_000}], **reply}, kinds, hang_s=10)

        self.assertEqual(fault(KINDS), "")
        self.assertEqual(fault(["plain", "derived"], "--assume", "commutative,same-datatypes"), "")
        self.assertRegex(fault(["ordered"], "--assume", "commutative"), "FAILED.*a wrong value")


@needs_mpi
@needs(MPICH_4)
class UnderMpich(LegalTest):
    def test_all_that_is_named_is_right_in_every_program(self):
        suite = self.suite("mpich-4")
        self.assertEqual(suite.alone, [])
        self.assert_all_pass(suite, suite.together)
        self.assertEqual([finding for table in suite.together for finding in self.collcast("audit", table["path"])["findings"] if finding["problem"]], [])

    def test_a_tree_without_its_tests_breaks_a_program_and_audit_says_which(self):
        suite = self.suite("mpich-4")
        table = next(table for table in suite.together if "alltoall pairwise" in title_of(table))
        tree = json.loads(Path(table["path"]).read_text())
        tree["collective=alltoall"]["comm_type=intra"] = {"algorithm=MPIR_Alltoall_intra_pairwise": {}}
        Path(table["path"]).write_text(json.dumps(tree))
        self.assertRegex(suite.fault(table, ["plain"], hang_s=10), "FAILED: alltoall.*in place|sendbuf != MPI_IN_PLACE")
        self.assertIn("a legal program that passes MPI_IN_PLACE", self.run_collcast("audit", table["path"], status=1).stdout)
