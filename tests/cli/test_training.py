"""Groups that call at once, and the profiles and traces of training jobs."""

import gzip
import json

from support import PUBLIC, ROOT, CommandTest, mpirun, needs_mpi, needs_public_data

CASES = ROOT / "tests" / "fixtures" / "cases"
ELEMENTS = 1 << 30
ACROSS = list(range(0, 32, 8))


def compute(begin_ms, end_ms):
    return {"ph": "X", "cat": "kernel", "name": "gemm", "tid": 7, "ts": 1e3 * begin_ms, "dur": 1e3 * (end_ms - begin_ms)}


def call(begin_ms, end_ms, name="allreduce", ranks=ACROSS, elements=(ELEMENTS, ELEMENTS), stream=20, dtype="BFloat16"):
    return {**compute(begin_ms, end_ms), "name": "ncclDevKernel_Generic", "tid": stream,
            "args": {"Collective name": name, "In msg nelems": elements[0], "Out msg nelems": elements[1], "Group size": len(ranks), "dtype": dtype,
                     "Process Group Name": str(ranks[1] - ranks[0]), "Process Group Ranks": str(ranks)}}


def trace(end_ms, *events, rank=0):
    step = {"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#1", "ts": 0, "dur": 1e3 * end_ms}
    return json.dumps({"distributedInfo": {"rank": rank, "world_size": 32}, "traceEvents": [step, *events]})


class Groups(CommandTest):
    def time_us(self, machine, *flags):
        return self.collcast("predict", machine, "--collective", "allreduce", "--algorithm", "ring", "--ranks", 16, "--bytes", "256M", *flags)["predictions"][0]["time_us"]

    def test_they_share_the_nics(self):
        for machine in ("h100", "hdr"):
            alone = self.time_us(machine, "--nics", 8)
            self.assertAlmostEqual(self.time_us(machine, "--nics", 8, "--groups", 8) / alone, 1, delta=0.01)
        self.assertAlmostEqual(self.time_us("h100", "--nics", 2, "--groups", 8) / self.time_us("h100"), 4, delta=0.5)
        self.refuses("a node has 8", "predict", "h100", "--collective", "allreduce", "--ranks", 16, "--ppn", 2, "--groups", 8, "--bytes", 8)

    def test_a_closed_form(self):
        self.collcast("machine", "--alpha-beta", "alpha=1000,beta=1", "-o", "plain.json")
        self.assertAlmostEqual(self.time_us("plain.json", "--groups", 3), 30 * (1 + 3 * (16 << 20) / 1e3), delta=1)

    def test_they_share_uplinks_and_change_a_table(self):
        tapered = ("hdr", "--fat-tree", 8, "--oversubscription", 3, "--collective", "alltoall", "--algorithm", "pairwise", "--ranks", 24, "--bytes", "1M")
        one, two = (self.collcast("predict", *tapered, "--groups", groups)["predictions"][0]["time_us"] for groups in (1, 2))
        self.assertAlmostEqual(two / one, 2, delta=0.15)
        table = ("select", "hdr", "--collective", "allreduce", "--ranks", 16, "--min-gain", 0.01, "--assume", "commutative")
        self.assertNotEqual(self.collcast(*table)["rules"], self.collcast(*table, "--groups", 32)["rules"])

    def test_a_profile_says_them_or_shows_them(self):
        def answer(profile, *flags):
            return self.collcast("whatif", "h100", profile, "--total-s", 1.6, "--nics", 2, *flags)

        header, inside, across = (CASES / "training-step.csv").read_text().splitlines()
        for profile in (CASES / "training-step.csv", self.write("said.csv", f"{header},groups\n{inside},1\n{across},8\n")):
            calls = answer(profile, "--against", "--nics 8")["collectives"]
            self.assertEqual(calls[0]["after_us"], calls[0]["network_us"])
            self.assertAlmostEqual(calls[1]["after_us"] / calls[1]["network_us"], 4, delta=0.9)
        self.assertEqual(answer(CASES / "training-step.csv", "--groups", 1)["speedup"], 1)
        self.assertEqual([each["ranks"] for each in self.collcast("whatif", "h100", "said.csv", "--nodes", 128)["collectives"]], [8, 128])

    @needs_mpi
    def test_the_profiler_counts_them(self):
        self.write("halves.c", """#include <mpi.h>
            int main(void) { int rank, sum; MPI_Comm half; MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &rank); MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
              MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, half); MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }""")
        self.assertEqual(self.start(["mpicc", "halves.c", "-o", "halves"]).wait(), 0)
        calls = json.loads(self.run_collcast("profile", "--json", "--launcher", mpirun(4), "-o", "profile.csv", "--", "./halves").stdout)["calls"]
        self.assertEqual({each["collective"]: each["groups"] for each in calls}, {"allreduce": 2, "barrier": 1})


class Summaries(CommandTest):
    def test_deepspeed(self):
        calls = self.collcast("whatif", "a100", CASES / "deepspeed.txt", "--ranks", 16)["collectives"]
        self.assertEqual([(each["collective"], each["bytes"], each["calls"]) for each in calls],
                         [("bcast", 12 << 10, 3), ("bcast", 48 << 20, 1), ("allgather", 6 << 20, 800), ("reduce_scatter", 40 << 20, 40)])
        self.assertAlmostEqual(calls[3]["waiting_us"] + calls[3]["network_us"], 2.32e6, delta=1)
        self.refuses("give --ranks", "whatif", "a100", CASES / "deepspeed.txt")

    def test_nccls_lines(self):
        lines = "".join(f"n1:{pid}:9 [{pid}] NCCL INFO {text}\n" for pid in (0, 1) for text in [
            "comm 0x1 rank 0 nRanks 4 nNodes 4 localRanks 1 localRank 0", "comm 0x2 rank 0 nRanks 8 nNodes 1 localRanks 8 localRank 0",
            *3 * ["AllReduce: opCount 1 sendbuff 0x7 recvbuff 0x7 count 1000 datatype 9 op 0 root 0 comm 0x1 [nranks=4] stream 0x3"],
            "AllGather: opCount 2 sendbuff 0x7 recvbuff 0x7 count 500 datatype 10 op 0 root 0 comm 0x2 [nranks=8] stream 0x3",
            "Send: opCount 0 sendbuff (nil) recvbuff 0x7 count 64 datatype 7 op 0 root 1 comm 0x1 [nranks=4] stream 0x3"])
        calls = self.collcast("whatif", "h100", self.write("log", lines))["collectives"]
        self.assertEqual([(each["collective"], each["bytes"], each["ranks"], each["groups"], each["calls"]) for each in calls],
                         [("allreduce", 2000, 4, 8, 3), ("allgather", 500, 8, 1, 1), ("pingpong", 256, 2, 8, 1)])

    def test_fp8_keeps_off_the_ring(self):
        def runs(datatype):
            return self.collcast("predict", "a100", "--collective", "allreduce", "--algorithm", "default", "--ranks", 64, "--ppn", 8, "--bytes", "8G",
                                 "--datatype", datatype)["predictions"][0]["effective_algorithm"]
        self.assertEqual((runs("bf16"), runs("fp8")), ("ring", "tree"))


class Traces(CommandTest):
    def answer(self, text, *flags):
        return self.collcast("whatif", "h100", self.write("trace.json", text), *flags)

    def test_only_exposed_time_changes(self):
        # The trace, and its exposed time in ms: as it is, with links half as fast, and with links twice as fast.
        for text, exposed_ms in [(trace(200, compute(0, 100), call(100, 140), compute(140, 200)), (40, 80, 20)),
                                 (trace(200, compute(0, 100), call(70, 110), compute(110, 200)), (10, 50, 0)),
                                 (trace(100, compute(0, 100), call(40, 80)), (0, 20, 0)),
                                 (trace(200, compute(0, 100), call(10, 50), call(50, 90), call(100, 140), compute(140, 200)), (40, 150, 20)),
                                 (trace(200, compute(0, 100), call(100, 140, ranks=list(range(8))), compute(140, 200)), (40, 40, 40))]:
            for scale, expected_ms in zip((1, 0.5, 2), exposed_ms):
                with self.subTest(f"{exposed_ms} at {scale}"):
                    reply = self.answer(text, "--bandwidth-scale", scale)
                    (only,) = reply["collectives"]
                    self.assertAlmostEqual(only["exposed_us"] / 1e3, exposed_ms[0])
                    self.assertAlmostEqual(only["exposed_after_us"] / 1e3, expected_ms, delta=1.5)
                    self.assertAlmostEqual(reply["run_us"] - reply["total_us"], only["exposed_after_us"] - only["exposed_us"], delta=1)

    def test_the_other_ranks_show_the_waiting(self):
        (self.work / "ranks").mkdir()
        for rank in ACROSS:
            begin_ms = 130 if rank == 8 else 100
            (self.work / f"ranks/{rank}.json.gz").write_bytes(gzip.compress(trace(200, compute(0, begin_ms), call(begin_ms, 140), compute(140, 200), rank=rank).encode()))
        reply = self.collcast("whatif", "h100", "ranks", "--bandwidth-scale", 0.5)
        self.assertAlmostEqual(reply["collectives"][0]["waiting_us"], 30e3)
        self.assertAlmostEqual(reply["run_us"], 210e3, delta=500)

    def test_growth_and_upgrades(self):
        text = trace(200, compute(0, 100), call(100, 110, ranks=list(range(8))), call(110, 140, "_reduce_scatter_base", elements=(4 << 26, 1 << 26), stream=21),
                     call(140, 150, "send", stream=22), compute(150, 200))
        grown = self.answer(text, "--nodes", 16)["collectives"]
        self.assertEqual([(each["ranks"], each["groups"], each["bytes"]) for each in grown], [(8, 1, 2 * ELEMENTS), (16, 8, 1 << 25), (2, 8, 2 * ELEMENTS)])
        reply = self.answer(text, "--nics", 2, "--against", "--nics 8")
        self.assertAlmostEqual(reply["ratio"], (160 + 4 * 40) / 200, delta=0.1)
        self.assertEqual(reply["upgrades"][0]["change"], "a NIC for each GPU")
        self.assertAlmostEqual(reply["upgrades"][0]["speedup"], reply["ratio"])
        self.assertEqual(len(self.answer(text, "--nodes", "4:16")["scaling"]), 3)

    def test_damaged_traces(self):
        self.refuses("cut short", "whatif", "h100", self.write("trace.json", trace(200, call(0, 1))[:-30]))
        self.refuses("no kernel of NCCL", "whatif", "h100", self.write("trace.json", trace(200, compute(0, 1))))

    @needs_public_data
    def test_real_traces(self):
        reply = self.collcast("whatif", "a100", PUBLIC / "pytorch-traces/with-sizes.json.gz")
        sums = [each for each in reply["collectives"] if each["collective"] == "allreduce"]
        self.assertEqual((sum(each["calls"] for each in sums), sum(each["calls"] for each in reply["collectives"]), max(each["bytes"] for each in sums)), (15, 21, 4 * 7875584))
        self.assertAlmostEqual(sum(each["time_us"] for each in sums), 46760, delta=10)
        self.assertAlmostEqual(reply["run_us"], 222e3, delta=500)
        self.refuses("record_shapes", "whatif", "a100", PUBLIC / "pytorch-traces/without-sizes.json.gz")
