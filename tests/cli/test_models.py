"""The models page's worked example, and the options that describe a machine."""

import json
import re

from support import EXAMPLES, ROOT, CommandTest

CALL = ("--collective", "alltoall", "--algorithm", "pairwise", "--ranks", 256, "--ppn", 4, "--bytes", "64KiB")


class Models(CommandTest):
    def times(self, machine, *options):
        return [row["time_us"] for row in self.collcast("predict", machine, *options)["predictions"]]

    def test_the_worked_example_adds_up_to_what_predict_prints(self):
        page = (ROOT / "docs" / "models.md").read_text()
        rows = re.findall(r"^\| `(\w+)` \| `([\w-]+)` \| ([\d.+×() ]+) \| ([\d.]+) µs \|$", page, re.M)
        self.assertEqual(len(rows), 6)
        for algorithm, model, steps, total in rows:
            with self.subTest(algorithm=algorithm, model=model):
                terms = [[float(factor) for factor in term.split("×")] for term in steps.split("+")]
                self.assertAlmostEqual(sum(term[0] * (term[1] if term[1:] else 1) for term in terms), float(total))
                [forecast] = self.times(EXAMPLES / "by-hand.json", "--collective", "allreduce", "--ranks", 4, "--bytes", 1000,
                                        "--algorithm", algorithm, "--model", model)
                self.assertAlmostEqual(forecast, float(total))

    def test_every_option_of_a_machine_moves_a_forecast_and_is_stored(self):
        dragonfly = ("--dragonfly", "4,4,2")
        for base, change in [((), ("--nics", 2)), ((), ("--nic-gbytes", 5)), ((), ("--node-link-gbytes", 5)),
                             ((), ("--node-memory-gbytes", 1)), ((), ("--hop-ns", 900)), ((), ("--torus", "8x8")), ((), ("--fat-tree", 8)),
                             (("--fat-tree", 8), ("--oversubscription", 3)), ((), dragonfly), (dragonfly, ("--routing", "minimal")),
                             (dragonfly, ("--allocation", "scattered"))]:
            with self.subTest(change=change):
                changed = self.times("hdr", *CALL, *base, *change)
                self.assertNotEqual(changed, self.times("hdr", *CALL, *base))
                self.run_collcast("machine", "hdr", *base, *change, "-o", "changed.json")
                self.assertEqual(self.times("changed.json", *CALL), changed)

    def test_a_fit_keeps_the_hop_that_it_is_given(self):
        barrier = ("--collective", "barrier", "--algorithm", "bruck", "--ranks", 64)
        for hop_ns in (0, 1000):
            self.run_collcast("fit", EXAMPLES / "pingpong.csv", "--hop-ns", hop_ns, "-o", f"{hop_ns}.json")
        # Distances of 1 to 32 nodes add 0 to 5 hops.
        self.assertAlmostEqual(self.times("1000.json", *barrier)[0] - self.times("0.json", *barrier)[0], 15)

    def test_options_that_would_move_nothing_are_refused(self):
        self.refuses("needs a dragonfly", "predict", "hdr", *CALL, "--routing", "minimal")
        self.refuses("give only one", "predict", "hdr", *CALL, "--torus", "8x8", "--dragonfly", "4,4,2")
        self.refuses("NODES,SWITCHES,GLOBAL", "predict", "hdr", *CALL, "--dragonfly", "4,4")
        self.refuses("1 to 9 groups", "predict", "hdr", *CALL, "--dragonfly", "4,4,2,10")
        self.refuses("holds 12 nodes", "predict", "hdr", *CALL, "--dragonfly", "2,2,1")

    def test_null_is_not_a_cost_of_zero(self):
        text = (EXAMPLES / "by-hand.json").read_text()
        for key in ("fixed_us", "per_byte_us", "L_us", "G_us"):
            self.write("null.json", re.sub(rf'"{key}": [\d.]+', f'"{key}": null', text, count=1))
            self.refuses(f"`{key}` is null", "predict", "null.json", *CALL)
        self.write("null.json", json.dumps({**json.loads(text), "node": {"copy": None}}))
        self.refuses("`copy` is null", "predict", "null.json", *CALL)

    def test_a_preset_with_less_evidence_has_no_narrower_interval(self):
        for call in (("pingpong", "--ranks", 2, "--bytes", "8"), ("pingpong", "--ranks", 2, "--bytes", "64MiB"),
                     ("barrier", "--algorithm", "bruck", "--ranks", 1024), ("allgather", "--algorithm", "bruck", "--ranks", 1024, "--bytes", "1KiB")):
            hdr, ndr = (self.collcast("predict", name, "--collective", *call)["predictions"][0] for name in ("hdr", "ndr"))
            self.assertGreaterEqual(ndr["high_us"] / ndr["time_us"], hdr["high_us"] / hdr["time_us"], call)
