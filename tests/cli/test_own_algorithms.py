import json
import re

from support import EXAMPLES, ROOT, CommandTest


def ring(ranks):
    """A reduce-scatter round the ring, then an allgather."""
    return [[{"from": rank, "to": (rank + 1) % ranks, "block": (rank - step) % ranks, "reduce": step < ranks - 1} for rank in range(ranks)]
            for step in range(2 * ranks - 2)]


def goal(*ranks):
    return f"num_ranks {len(ranks)}\n" + "".join(f"rank {rank} {{\n{body}\n}}\n" for rank, body in enumerate(ranks))


def call(ranks, size="1MiB", collective="allreduce"):
    return ["--collective", collective, "--ranks", ranks, "--bytes", size]


class Steps(CommandTest):
    def save(self, steps):
        return ["--steps", self.write("mine.json", json.dumps(steps))]

    def test_a_ring_costs_what_the_built_in_one_does(self):
        self.collcast("fit", EXAMPLES / "two-cores.json", "-o", "fitted.json")
        for machine, ranks, ppn in [("hdr", 16, 1), ("hdr", 24, 8), ("slingshot", 7, 2), ("fitted.json", 2, 2), ("fitted.json", 6, 2)]:
            reply = self.collcast("predict", machine, *call(ranks, "1K,64K,16M"), "--ppn", ppn, "--algorithm", "ring", *self.save(ring(ranks)))
            times = {(row["algorithm"], row["bytes"]): row["time_us"] for row in reply["predictions"]}
            for size in (1 << 10, 1 << 16, 1 << 24):
                self.assertAlmostEqual(times["mine.json", size] / times["ring", size], 1, delta=0.01, msg=(machine, ranks, size))

    def test_a_new_algorithm_costs_what_the_textbook_says(self):
        self.collcast("machine", "--alpha-beta", "alpha=2000,beta=1,gamma=0.5", "-o", "line.json")
        chain = [[{"from": rank + 1, "to": rank, "reduce": True}] for rank in reversed(range(4))]
        rows = self.collcast("predict", "line.json", *call(5, 8000, "reduce"), *self.save({"name": "linear", "steps": chain}))["predictions"]
        self.assertAlmostEqual(next(row["time_us"] for row in rows if row["algorithm"] == "own_linear"), 4 * (2 + 8 + 4))

    def test_a_wrong_one_is_refused_with_the_rank_and_the_step(self):
        def changed(step, rank, **change):
            steps = ring(6)
            steps[step][rank].update(change)
            return steps

        for steps, cause in [(changed(2, 3, reduce=False), "rank 4 overwrites it in step 2"),
                             (changed(7, 0, reduce=True), "rank 1 adds .* a second time in step 7"),
                             (changed(3, 1, count=0), "rank 1 receives it in step 2 and never passes it on"),
                             (ring(6)[:-1], r"rank \d ends without .* in step 8"),
                             (changed(1, 2, to=6), r"json:1: \[1\]\[2\].to: there is no rank 6"),
                             (changed(1, 2, blok=1), 'did you mean "block"')]:
            self.assertRegex(self.run_collcast("predict", "hdr", *call(6), *self.save(steps), status=2).stderr, cause)
        self.assertIn("step 8", self.collcast("schedule", *call(6), *self.save(ring(6)[:-1]), "--check", status=1)["fault"])
        self.assertRegex(self.run_collcast("predict", "hdr", *call(6), "--op", "noncommutative", *self.save(ring(6)), status=2).stderr, "out of rank order")
        self.refuses("bcast has no operation", "predict", "hdr", *call(6, 8, "bcast"), *self.save(ring(6)))
        self.refuses("without word from rank 2", "predict", "hdr", *call(3, 0, "barrier"), *self.save([[{"from": 0, "to": 1}, {"from": 1, "to": 0}]]))


class Goal(CommandTest):
    def test_an_export_is_proved_and_priced_as_its_source(self):
        for collective, algorithm, ranks in [("allreduce", "ring", 12), ("allreduce", "recursive_doubling", 16), ("allgather", "ring", 5)]:
            self.run_collcast("schedule", *call(ranks, "48K", collective), "--algorithm", algorithm, "--format", "goal", "-o", "a.goal")
            reply = self.collcast("predict", "hdr", *call(ranks, "48K", collective), "--algorithm", algorithm, "--steps", "a.goal")
            first, second = (row["time_us"] for row in reply["predictions"])
            self.assertAlmostEqual(first / second, 1, delta=0.01)
            self.assertNotIn("a.goal", " ".join(reply["warnings"]))

    def test_a_wrong_export_is_refused_at_its_line(self):
        text = self.run_collcast("schedule", *call(4), "--algorithm", "ring", "--format", "goal").stdout
        self.write("a.goal", text.replace("reduce at", "keep at", 1))
        self.refuses("rank 0 overwrites it in step 0 (line 5)", "predict", "hdr", *call(4), "--steps", "a.goal")
        self.write("a.goal", text)
        self.refuses("written for 4 ranks", "predict", "hdr", *call(8), "--steps", "a.goal")
        self.refuses("is --bytes the size", "predict", "hdr", *call(4, "1K"), "--steps", "a.goal")

    def test_plain_goal_is_priced_as_written_and_says_what_is_unproved(self):
        self.collcast("machine", "--alpha-beta", "alpha=2000,beta=1", "-o", "line.json")
        relay = goal("send 1000b to 1", "/* a\nrelay */ in: recv 1000b from 0 tag 0\nwork: calc 5000\nout: send 1000b to 2 tag 7\nwork requires in\nout requires work",
                     "recv 1000b from 1 tag 7 cpu 0")
        self.write("relay.goal", relay.replace("\n", "\r\n"))
        reply = self.collcast("predict", "line.json", *call(3, 1000, "bcast"), "--algorithm", "binomial", "--steps", "relay.goal")
        self.assertAlmostEqual(reply["predictions"][-1]["time_us"], 3 + 5 + 3)
        self.assertIn("plain GOAL", " ".join(reply["warnings"]))
        self.refuses("rank 1 has received 1000 bytes", "predict", "line.json", *call(3, 2000, "bcast"), "--steps", "relay.goal")
        self.write("relay.goal", relay.replace("out requires work", ""))
        self.refuses("rank 2 ends without word from rank 0", "predict", "line.json", *call(3, 1000, "bcast"), "--steps", "relay.goal")

    def test_bad_goal_names_its_line(self):
        for text, cause in {goal(*(f"a: send 8b to {peer}\nb: recv 8b from {peer}\nb requires a" for peer in (1, 0))): "a.goal:3: rank 0 still waits",
                            goal("send 8b to 1", "recv 4b from 0"): "a.goal:6: rank 1 receives 4 bytes", goal("send 8b to 2", ""): "a.goal:3: the other rank",
                            goal("recv 8b from -1", ""): "any rank", goal("a requires b", ""): "no label", "num_ranks 2\nrank 0 {\n": "cut short",
                            "hello": "a.goal:1: expected"}.items():
            self.refuses(cause, "predict", "hdr", *call(2, 8), "--steps", self.write("a.goal", text).name)
        self.refuses("limit of 64 MiB", "predict", "hdr", *call(2, 8), "--steps", self.write("a.goal", " " * (65 << 20)))


class TextbookCosts(CommandTest):
    def test_steps_and_bytes_are_those_of_the_textbook(self):
        ranks, size = 16, 1 << 20
        share = size * (ranks - 1) // ranks
        rows = {(row["collective"], row["name"]): (row["steps"], row["sent_bytes"], row["reduced_bytes"])
                for row in self.collcast("algorithms", "--ranks", ranks, "--bytes", size)["algorithms"]}
        for key, expected in {("allreduce", "ring"): (30, 2 * share, share), ("allreduce", "recursive_doubling"): (4, 4 * size, 4 * size),
                              ("allreduce", "rabenseifner"): (8, 2 * share, share), ("bcast", "binomial"): (4, 4 * size, 0),
                              ("allgather", "ring"): (15, 15 * size, 0)}.items():
            self.assertEqual(rows[key], expected, key)

    def test_the_manuals_table_is_todays(self):
        command, table = re.search(r"\$ collcast (algorithms .*)\n([^`]+)", (ROOT / "docs" / "add-an-algorithm.md").read_text()).groups()
        printed = [line.split() for line in self.run_collcast(*command.split()).stdout.splitlines()]
        for line in table.splitlines():
            self.assertIn(line.split(), printed)
