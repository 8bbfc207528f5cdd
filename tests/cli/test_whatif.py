"""`whatif` on machines whose costs can be worked by hand: an Allreduce on 8 ranks takes 3 messages."""

from support import CommandTest

HEADER = "collective,bytes,ranks,ranks_per_node,time_s,calls,wait_s,total_s,host\n"


class WhatIf(CommandTest):
    def setUp(self):
        super().setUp()
        for name, alpha_ns in {"slow": 100000, "usual": 10000, "fast": 1000}.items():
            self.collcast("machine", "--alpha-beta", f"alpha={alpha_ns},beta=0", "-o", name)

    def whatif(self, machine, rows, *flags):
        return self.collcast("whatif", machine, self.write("p.csv", HEADER + rows), *flags)

    def assert_total_s(self, reply, seconds):
        self.assertAlmostEqual(reply["total_us"] / 1e6, seconds, 4)

    def test_on_another_machine_the_calls_are_priced_afresh(self):
        for host in ("node1", ""):
            row = f"allreduce,8,8,1,5,100000,2,10,{host}\n"
            for machine, total_s in {"slow": 37, "usual": 10, "fast": 7.3}.items():
                self.assert_total_s(self.whatif(machine, row), total_s)
            self.assertIn("from another machine", " ".join(self.whatif("slow", row)["assumed"]))

    def test_times_without_counts_are_carried_from_where_they_were_taken(self):
        row = "allreduce,8,8,1,3,,,10,\n"
        self.assert_total_s(self.whatif("slow", row, "--profiled-on", "usual"), 37)
        self.assertIn("--profiled-on", " ".join(self.whatif("slow", row)["assumed"]))

    def test_waiting_does_not_shrink(self):
        reply = self.whatif("usual", "allreduce,8,8,1,9,,8,10,\n", "--latency-scale", 1e-6)
        self.assertAlmostEqual(reply["speedup"], 10 / 9, 4)
        self.assertAlmostEqual(reply["collectives"][0]["waiting_us"], 8e6)
        self.assertLessEqual(reply["speedup_high"], 10 / 9)

    def test_calls_with_no_model_widen_the_interval_and_are_listed(self):
        reply = self.whatif("usual", "allreduce,8,8,1,10,,,,\nalltoallv,8,8,1,90,,,,\n", "--latency-scale", 0.5)
        self.assertAlmostEqual(reply["priced_share"], 0.1)
        # The Alltoallv may be all waiting, or all latency.
        self.assertTrue(reply["speedup_low"] <= 100 / 95 < reply["speedup"] < 1.99 <= reply["speedup_high"], reply)
        self.assertEqual([(call["name"], call["share"]) for call in reply["unmodelled"]], [("alltoallv", 0.9)])

    def test_the_calls_that_change_most_come_first(self):
        reply = self.whatif("usual", "bcast,8,8,1,6,,5.5,10,\nallreduce,8,8,1,2,,0,10,\n", "--latency-scale", 0.5)
        self.assertEqual([call["collective"] for call in reply["matter_most"]], ["allreduce", "bcast"])

    def test_tuning_keeps_the_order_of_an_operation_that_does_not_commute(self):
        profile = "collective,bytes,ranks,time_s,op\nallreduce,4194304,6,5,sum\n"
        needs_commuting = {each["name"] for each in self.collcast("algorithms", "--collective", "allreduce")["algorithms"] if each["needs_commutative"]}
        for more, is_free in {"": True, "allreduce,8,2,0.1,noncommutative\n": False}.items():
            reply = self.collcast("whatif", "ethernet-10g", self.write("p.csv", profile + more), "--tune")
            self.assertEqual(reply["collectives"][0]["algorithm"] in needs_commuting, is_free)

    def test_against_another_machine(self):
        reply = self.whatif("slow", "allreduce,8,8,1,3,,,10,\n", "--against", "usual")
        self.assertAlmostEqual(reply["ratio"], 3.7)
        self.assertTrue(1 < reply["ratio_low"] < 3.7 < reply["ratio_high"])
        same = self.whatif("usual", "allreduce,8,8,1,3,,,10,\n", "--against", "usual")
        self.assertEqual([round(same[key], 6) for key in ("ratio_low", "ratio", "ratio_high")], [1, 1, 1])

    def test_a_scaling_table(self):
        row = "allreduce,8,8,1,3,100000,0,11,\n"
        for scaling, runs_s in {"weak": [11, 12, 13], "strong": [11, 8, 7]}.items():
            reply = self.whatif("usual", row, "--nodes", "8:32", "--scaling", scaling)
            self.assertEqual([round(each["run_us"] / 1e6, 2) for each in reply["scaling"]], runs_s)
