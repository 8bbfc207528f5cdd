import csv
import io
import json
import re

from support import EXAMPLES, CommandTest

CALL = ["--collective", "allreduce", "--ranks", 64, "--bytes", "1MiB"]


def by_algorithm(reply, key="time_us"):
    return {row["algorithm"]: row[key] for row in reply["predictions"]}


class Against(CommandTest):
    def assert_compares(self, ours, against, theirs, call=CALL):
        reply = self.collcast("predict", *ours, *call, "--against", against)
        here, there = (by_algorithm(self.collcast("predict", *side, *call)) for side in (ours, theirs))
        for row in reply["predictions"]:
            self.assertAlmostEqual(row["ratio"], here[row["algorithm"]] / there.get(row["algorithm"], min(there.values())))
            self.assertTrue(row["ratio_low"] <= row["ratio"] <= row["ratio_high"], row)
        self.assertAlmostEqual(reply["comparisons"][0]["ratio"], min(here.values()) / min(there.values()))
        return reply["comparisons"][0]

    def test_another_machine(self):
        self.assertLess(self.assert_compares(["ndr"], "ethernet-10g", ["ethernet-10g"])["ratio_high"], 1)

    def test_a_named_machine_comes_without_this_sides_switches(self):
        best = self.assert_compares(["hdr", "--in-network", "sharp-v2"], "hdr", ["hdr"])
        self.assertTrue(best["algorithm"].startswith("innetwork") and not best["against_algorithm"].startswith("innetwork"), best)

    def test_other_options_keep_the_rest_and_cancel_shared_doubt(self):
        tree = ["hdr", "--fat-tree", 16, "--oversubscription"]
        best = self.assert_compares([*tree, 3], "--oversubscription 1", [*tree, 1], ["--collective", "alltoall", *CALL[2:]])
        self.assertGreater(best["ratio_low"], 1)
        self.assertLess(best["ratio_high"] / best["ratio_low"], best["high_us"] / best["low_us"])
        self.assert_compares([*tree, 3], "--torus=4x4x4", ["hdr", "--torus", "4x4x4"])

    def test_a_machine_against_itself_is_exactly_equal(self):
        best = self.assert_compares(["hdr"], "hdr", ["hdr"])
        for key in ("ratio", "ratio_low", "ratio_high"):
            self.assertAlmostEqual(best[key], 1, places=5)

    def test_the_api_takes_the_other_side_as_an_object(self):
        request = {"machine": "hdr", "collective": "allreduce", "ranks": 64, "bytes": "1MiB", "against": {"machine": "edr", "fat_tree": 8}}
        reply = json.loads(self.run_collcast("api", input=json.dumps(request)).stdout)
        self.assertEqual(reply["predictions"], self.collcast("predict", "hdr", *CALL, "--against", "edr --fat-tree 8")["predictions"])

    def test_refusals(self):
        for against, cause in {"": "name a machine", "hdrr": "hdrr", "--fat-tre 8": 'did you mean "--fat-tree"', "--ranks 8": "unknown option",
                               "--fat-tree": "needs a value", "--fat-tree x": "is not a number", "--oversubscription 2": "needs a fat tree"}.items():
            self.refuses(cause, "predict", "hdr", *CALL, "--against", against)
        self.collcast("machine", "edr", "-o", "my edr.json")
        self.refuses("would be lost", "predict", "hdr", *CALL, "--against", "my edr.json --fat-tree 8", "-o", "my edr.json")


class Scaling(CommandTest):
    def test_a_range_of_ranks_says_where_the_winner_changes(self):
        call = ["predict", "hdr", "--collective", "allreduce", "--bytes", "16KiB", "--library-only", "--ranks"]
        reply = self.collcast(*call, "2:256")
        self.assertEqual(sorted({row["ranks"] for row in reply["predictions"]}), [2 ** power for power in range(1, 9)])
        self.assertTrue(reply["rank_crossovers"])
        for change in reply["rank_crossovers"]:
            before, after = (by_algorithm(self.collcast(*call, change[key])) for key in ("after_ranks", "ranks"))
            self.assertEqual((before[change["from"]], after[change["to"]]), (min(before.values()), min(after.values())))
            self.assertLess(after[change["to"]], after.get(change["from"], float("inf")))
        self.assertRegex(self.run_collcast(*call, "2:256").stdout, r"At 16 KiB the winner changes from \w+ to \w+ between \d+ and \d+ ranks")


class Csv(CommandTest):
    def rows(self, *command):
        return list(csv.DictReader(io.StringIO(self.run_collcast(*command, "--format", "csv").stdout)))

    def test_each_table_has_the_rows_of_the_json(self):
        for key, command in {"predictions": ["predict", "hdr", *CALL, "--explain", "--against", "edr"], "algorithms": ["algorithms"], "presets": ["presets"],
                             "traffic": ["schedule", *CALL], "measurements": ["import", EXAMPLES / "pingpong.csv"], "models": ["fit", EXAMPLES / "pingpong.csv"],
                             "comparisons": ["validate", "shared-memory", EXAMPLES / "pingpong.csv"]}.items():
            for row, expected in zip(self.rows(*command), self.collcast(*command)[key], strict=True):
                for name, value in expected.items():
                    if type(value) in (int, float, str):
                        self.assertEqual(type(value)(row[name]), value)
        self.assertGreater(float(self.rows("predict", "hdr", *CALL, "--explain")[0]["explain.latency_us"]), 0)

    def test_a_files_text_is_no_formula(self):
        self.write("times.csv", 'collective,algorithm,library,ranks,bytes,time_us\nallreduce,ring,"=cmd|\' /C calc\'!A0, ""x""",4,8,1\n')
        self.assertEqual(self.rows("import", "times.csv")[0]["library"], "'=cmd|' /C calc'!A0, \"x\"")

    def test_the_output_file_gets_the_table_unless_it_is_for_a_machine(self):
        self.run_collcast("predict", "hdr", *CALL, "--format", "csv", "-o", "times.csv")
        self.assertTrue((self.work / "times.csv").read_text().startswith("algorithm,"))
        self.assertEqual(len(self.rows("fit", EXAMPLES / "pingpong.csv", "-o", "machine.json")), 3)
        self.collcast("predict", "machine.json", *CALL)


class Help(CommandTest):
    def test_commands_are_grouped_by_job_and_each_has_one_example(self):
        top = self.run_collcast("--help").stdout
        self.assertRegex(top, r"Forecast and compare designs:\n  predict ")
        names = set(re.findall(r"^  ([a-z]+)  ", top, re.M))
        self.assertGreater(len(names), 15)
        for name in names:
            example = self.run_collcast(name, "--help").stdout.split("Example:\n")[1].strip()
            self.assertRegex(example, rf"\A[^\n]*collcast {name}[^\n]*\Z")
