"""Every command gives the same number for a call that is too large to simulate whole."""

import json

from support import CommandTest

CALL = {"machine": "hdr", "collective": "allreduce", "ranks": 1032, "ppn": 24, "bytes": 4 << 20}
ASSUME = ("--assume", "commutative")
JOB = ("--ranks", CALL["ranks"], "--ppn", CALL["ppn"])


class OneAnswer(CommandTest):
    def ask(self, **request):
        return json.loads(self.run_collcast("api", input=json.dumps({**CALL, **request})).stdout)

    def time_us(self, algorithm, **options):
        return self.ask(algorithm=algorithm, **options)["predictions"][0]["time_us"]

    def test_predict_the_api_and_the_report(self):
        rows = self.collcast("predict", "hdr", "--collective", "allreduce", *JOB, "--bytes", CALL["bytes"])["predictions"]
        self.assertIn("estimate", [row["method"] for row in rows])
        for row in rows:
            self.assertEqual(self.time_us(row["algorithm"]), row["time_us"])
        drawn = [row for row in self.ask(command="report")["curves"] if row["bytes"] == CALL["bytes"]]
        self.assertGreater(len(drawn), 5)
        for row in drawn:
            self.assertIn(row, rows)

    def test_select_whatif_and_audit(self):
        [rule] = self.collcast("select", "hdr", "--collective", "allreduce", *JOB, "--bytes", "4M:4M", "--format", "openmpi", "--min-gain", 0.05, "-o", "best.conf", *ASSUME)["rules"]
        best_us = self.time_us(rule["algorithm"], segment_bytes=rule["segment_bytes"])
        gain = self.time_us("default") / best_us
        self.assertGreater(gain, 1.05)
        self.assertAlmostEqual(rule["gain"], gain, places=3)
        profile = self.write("profile.csv", "collective,bytes,ranks,ranks_per_node,time_s\nallreduce,4194304,1032,24,1\n")
        self.assertAlmostEqual(self.collcast("whatif", "hdr", profile, "--rules", "best.conf", *ASSUME)["speedup"], gain)
        [finding] = self.collcast("audit", "hdr", self.write("doubling.conf", "1 2 1 1 1 0 3 0 0\n"), *JOB, *ASSUME)["findings"]
        loss = self.time_us("recursive_doubling", bytes=32 << 20) / self.time_us("ring", bytes=32 << 20)
        self.assertIn(f"takes {loss:.2f}× as long as the best choice (ring) at 32 MiB", finding["message"])

    def test_a_sweep_names_where_longer_is_quicker(self):
        sweep = ("predict", "hdr", "--collective", "allreduce", "--ranks", 8, "--algorithm")
        self.assertNotIn("quicker", " ".join(self.collcast(*sweep, "rabenseifner", "--bytes", "1M:64M")["warnings"]))
        self.write("ping.csv", "bytes,time_us\n" + "".join(f"{1 << power},{(9 if power < 12 else 5) + (1 << power) / 1e4}\n" for power in range(24)))
        self.collcast("fit", "ping.csv", "-o", "machine.json")
        reply = self.collcast("predict", "machine.json", *sweep[2:], "recursive_doubling", "--bytes", "8:1M")
        self.assertIn("quicker than at the size before: recursive_doubling at 4 KiB (its messages change protocol or algorithm)", reply["warnings"])
