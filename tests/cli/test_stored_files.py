"""Files that each release wrote must open whole, and mean what they meant."""

import json

from support import ROOT, CommandTest

FIXTURES = ROOT / "tests" / "fixtures"


def stored(name):
    return json.loads((FIXTURES / name).read_text())


class StoredFiles(CommandTest):
    def copy_of(self, name):
        self.collcast("machine", FIXTURES / name, "-o", "copy.json")
        return json.loads((self.work / "copy.json").read_text())

    def test_measurements_open_whole(self):
        for version in (1, 2, 3):
            name = f"measurements-v{version}.json"
            self.assertEqual(stored(name)["version"], version)
            self.assertEqual(self.collcast("import", FIXTURES / name)["measurements"], stored(name)["measurements"])

    def test_machines_open_whole(self):
        for name in ("machine-v1.json", "machine-v2.json"):
            before, after = stored(name), self.copy_of(name)
            for key in before.keys() - {"version", "inferred_defaults", "trust"}:
                self.assertEqual(after[key], before[key])
            for key in before["trust"].keys() - {"anchors"}:
                self.assertEqual(after["trust"][key], before["trust"][key])
            choices = {(each["collective"], choice["algorithm"]): choice for each in after["trust"]["anchors"] for choice in each["choices"]}
            self.assertTrue(before["inferred_defaults"])
            for each in before["inferred_defaults"]:
                self.assertIn({key: each[key] for key in ("from_bytes", "algorithm")}, choices[each["collective"], "default"]["stand_ins"])
            for each in before["trust"].get("anchors", []):
                for choice in each["choices"]:
                    self.assertEqual(choices[each["collective"], choice["algorithm"]]["curves"], choice["curves"])

    def test_machines_forecast_as_they_did(self):
        for name, forecasts in (("machine-v1.json", "forecasts-v1.txt"), ("machine-v2.json", "forecasts-v2.txt")):
            self.copy_of(name)
            for line in (FIXTURES / forecasts).read_text().splitlines():
                algorithm, ranks, size, runs, low_us, time_us, high_us = line.split()
                for machine in (FIXTURES / name, "copy.json"):
                    row = self.collcast("predict", machine, "--collective", "allreduce", "--algorithm", algorithm, "--ranks", ranks,
                                        "--ppn", 2, "--bytes", size)["predictions"][0]
                    self.assertEqual(row["effective_algorithm"], runs, line)
                    # Away from its timings, a later release may read them better, but within what the earlier one allowed.
                    if row["basis"] in ("beyond", "between") and name != "machine-v1.json":
                        self.assertTrue(float(low_us) < row["time_us"] < float(high_us), line)
                    else:
                        self.assertAlmostEqual(row["time_us"] / float(time_us), 1, delta=1e-3, msg=line)

    def test_an_edit_of_a_fitted_file_counts_as_a_change(self):
        machine = self.copy_of("machine-v2.json")
        call = ("--collective", "allreduce", "--algorithm", "default", "--ranks", 8, "--ppn", 2, "--bytes", "1MiB")
        before = self.collcast("predict", "copy.json", *call)["predictions"][0]
        machine["node"]["call_us"] += 100 * before["time_us"]
        after = self.collcast("predict", self.write("edited.json", json.dumps(machine)), *call)["predictions"][0]
        self.assertEqual((before["basis"], after["basis"]), ("measured", "beyond"))
        self.assertGreater(after["time_us"], 50 * before["time_us"])
