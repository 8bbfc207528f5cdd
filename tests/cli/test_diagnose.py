"""`diagnose` on logs with a known fault, and on sound ones."""

import json
import random

from support import ROOT, CommandTest

LOGS = ROOT / "tests" / "fixtures" / "logs"
SIZES = [1 << power for power in range(3, 23)]


def line(latency_us, gbytes):
    return lambda size: latency_us + size / gbytes / 1e3


def between(first, last, slow, sound):
    return lambda size: slow(size) if first <= size <= last else sound(size)


def osu(name, time_of, launch="", sizes=SIZES):
    return f"{launch}\n# OSU MPI {name} Latency Test\n# Size Avg Latency(us)\n" + "".join(f"{size} {time_of(size):.2f}\n" for size in sizes)


def tidy(*series):
    """Each series is a collective, an algorithm, ranks and a function of the size."""
    return "collective,algorithm,ranks,ppn,bytes,time_us\n" + "".join(
        f"{collective},{algorithm},{ranks},1,{size},{time_of(size)}\n" for collective, algorithm, ranks, time_of in series for size in SIZES)


class DiagnoseTest(CommandTest):
    def finds(self, cause, sizes, log, *flags):
        """Exactly these sizes are slow, for this one cause. Returns the worst fault."""
        reply = self.collcast("diagnose", log if not isinstance(log, str) else self.write("log", log), *flags, status=1)
        slow = [row for row in reply["verdicts"] if row["verdict"] == "slow"]
        self.assertEqual({row["cause_kind"] for row in slow}, {cause}, reply["summary"])
        self.assertEqual((slow[0]["bytes"], slow[-1]["bytes"]), sizes, reply["summary"])
        for row in slow:
            self.assertLess(row["expected_us"], row["time_us"])
            self.assertTrue(row["cause"] and row["remedy"] and row["evidence"])
        return reply["faults"][0]

    def forecast(self, machine, *flags, algorithm="default"):
        reply = self.collcast("predict", machine, "--collective", "allreduce", "--bytes", "8:4M", "--algorithm", algorithm, *flags)
        return {each["bytes"]: each["time_us"] for each in reply["predictions"]}.get


class ByTheLogAlone(DiagnoseTest):
    def test_a_cliff_in_single_messages_is_a_threshold(self):
        fault = self.finds("protocol_threshold", (256, 2048), LOGS / "latency-cliff.txt")
        self.assertEqual(fault["environment"]["UCX_RNDV_THRESH"], "129")
        self.assertAlmostEqual(fault["factor"], 126.93 / 2.08, delta=1)
        handshake = osu("", between(1024, 4096, line(9, 10), line(2, 10)))
        self.assertEqual(self.finds("protocol_threshold", (1024, 4096), handshake)["environment"]["UCX_RNDV_THRESH"], "4097")

    def test_a_fallback(self):
        fault = self.finds("fallback", (16, 256), LOGS / "forced-algorithm-falls-back.txt", "--ranks", 512, "--algorithm", "rabenseifner")
        self.assertRegex(fault["cause"], "fewer elements than ranks.*linear")

    def test_the_remedy_is_in_the_librarys_own_terms(self):
        self.finds("poor_default", (2, 64), LOGS / "fit-explains-little.txt", "--ranks", 512, "--ppn", 32)
        for library, variable in {"openmpi": "OMPI_MCA_coll_tuned_allreduce_algorithm", "mpich": "MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM",
                                  "intel": "I_MPI_ADJUST_ALLREDUCE"}.items():
            fault = self.finds("poor_default", (16, 256), LOGS / "forced-algorithm-falls-back.txt", "--ranks", 16, "--library", library)
            self.assertIn(f"{variable}={fault['environment'][variable]}", fault["remedy"])

    def test_one_row_cannot_tell_and_names_the_run_that_would(self):
        self.assertIn("osu_latency", self.finds("unknown", (1 << 20, 1 << 20), LOGS / "imb-remark-after-row.txt")["remedy"])

    def test_allreduce_against_reduce_and_bcast(self):
        parts = [(name, "default", 16, line(5, 4)) for name in ("reduce", "bcast")]
        fault = self.finds("poor_default", (8, 4 << 20), tidy(("allreduce", "default", 16, line(30, 0.6)), *parts))
        self.assertIn("reduce and then bcast", fault["evidence"])
        self.collcast("diagnose", self.write("log", tidy(("allreduce", "default", 16, line(12, 2)), *parts)))

    def test_growth_with_ranks(self):
        def job(ranks, latency_us):
            return ("allreduce", "default", ranks, line(latency_us, 4))
        self.assertIn("on 8 ranks", self.finds("poor_default", (8, 256), tidy(job(8, 5), job(512, 300)))["evidence"])
        self.collcast("diagnose", self.write("log", tidy(job(8, 5), job(512, 20))))

    def test_a_poor_algorithm_is_a_fault_unless_it_is_one_of_a_survey(self):
        default, ring = ("allreduce", "default", 16, line(8, 4)), ("allreduce", "ring", 16, line(40, 4))
        self.finds("forced_algorithm", (8, 65536), tidy(default, ring))
        self.collcast("diagnose", self.write("log", tidy(default, ring, ("allreduce", "basic_linear", 16, line(30, 0.3)))))
        beaten = ("poor_default", (1 << 17, 4 << 20), tidy(("allreduce", "default", 16, line(30, 1)), ring))
        self.assertEqual(self.finds(*beaten, "--assume", "commutative")["environment"]["OMPI_MCA_coll_tuned_allreduce_algorithm"], "4")
        unassuming = self.finds(*beaten)
        self.assertNotIn(unassuming["environment"].get("OMPI_MCA_coll_tuned_allreduce_algorithm"), ("4", "5"))
        self.assertIn("--assume commutative", unassuming["remedy"])

    def test_settings_that_a_remedy_names_are_read_from_a_log(self):
        def settings(launch):
            return self.collcast("import", self.write("log", osu("", line(2, 10), f"mpirun -np 2 -x {launch} osu_latency")))["measurements"][0].get("settings", "")

        for setting in ("FI_OFI_RXM_SAR_LIMIT=1", "FI_OFI_RXM_BUFFER_SIZE=1", "FI_CXI_RDZV_THRESHOLD=1", "NCCL_TUNER_CONFIG_FILE=f", "NCCL_P2P_DISABLE=1"):
            self.assertEqual(settings(setting), setting)
        self.assertEqual(settings("SHARP_COLL_LOG_LEVEL=3"), "")
        slow = osu("", between(16384, 65536, line(60, 10), line(2, 10)), "mpirun -np 2 -x FI_CXI_RDZV_THRESHOLD=8192 osu_latency")
        self.assertIn("FI_CXI_RDZV_THRESHOLD=8192", self.finds("protocol_threshold", (16384, 65536), slow)["evidence"])
        for value, algorithm in [("allreduce:tree", "tree"), ("'ring;AllReduce:Tree'", "tree"), ("'ring;broadcast:ring'", "ring"), ("allgather:ring", "default")]:
            log = f"mpirun -np 2 -x NCCL_ALGO={value} all_reduce_perf\n" + (LOGS / "nccl-info-splits-row.txt").read_text()
            self.assertEqual({row.get("algorithm") or "default" for row in self.collcast("import", self.write("log", log))["measurements"]}, {algorithm})

    def test_a_latency_that_no_fabric_of_the_kind_has(self):
        log = osu("", line(25, 10), sizes=SIZES[:8])
        self.assertIn("usual over TCP", self.collcast("diagnose", self.write("log", log))["summary"][-1])
        self.finds("tcp_or_oversubscribed", (8, 1024), log, "--level", "intra_socket")
        self.finds("tcp_or_oversubscribed", (8, 1024), "[0] MPI startup(): libfabric provider: mlx\n" + log)
        self.assertRegex(self.finds("tcp_or_oversubscribed", (8, 4 << 20), osu("", line(12000, 10)))["cause"], "^oversubscribed")

    def test_one_slow_rank(self):
        log = "# OSU MPI Allreduce Latency Test\n# Size Avg Latency(us) Min Latency(us) Max Latency(us)\n8 9.00 6.00 90.00\n64 9.10 6.10 91.00\n"
        self.finds("slow_rank", (8, 64), log)
        self.collcast("diagnose", self.write("log", log.replace("Allreduce", "Reduce")))

    def test_a_rule(self):
        self.write("rules.conf", "1\n2\n1\n1\n3\n0 0 0 0\n1024 1 0 0\n8192 0 0 0\n")
        log = osu("Allreduce", between(1024, 4096, line(90, 1), line(8, 4)), "mpirun -np 64 --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_dynamic_rules_filename r osu_allreduce")
        self.assertIn("--rules", self.finds("rule", (1024, 4096), log)["remedy"])
        self.assertIn("line 7", self.finds("rule", (1024, 4096), log, "--rules", "rules.conf")["remedy"])

    def test_wrong_results_are_in_the_summary(self):
        for log, size in {"osu-validation-failed.txt": "64 B", "nccl-wrong-results.txt": "1 MiB"}.items():
            reply = self.collcast("diagnose", LOGS / log)
            for notes in (reply["summary"], reply["warnings"]):
                self.assertRegex("\n".join(notes), f"wrong results.* {size}")

    def test_fit_warns_of_the_same_faults(self):
        self.assertIn("256 B to 2 KiB is slow", str(self.collcast("fit", LOGS / "latency-cliff.txt")["warnings"]))
        self.assertNotIn("is slow", str(self.collcast("fit", LOGS / "intel-mpi-banner.txt")["warnings"]))


class WithAMachine(DiagnoseTest):
    def test_slow_at_every_size(self):
        fault = self.finds("tcp_or_oversubscribed", (4, 16384), LOGS / "slow-at-every-size.txt", "--ranks", 8, "--machine", "hdr")
        self.assertRegex(fault["cause"], "TCP.*oversubscribed")
        self.refuses("give --ranks", "diagnose", LOGS / "slow-at-every-size.txt", "--machine", "hdr")

    def test_its_own_forecast_is_ok_and_a_tenth_of_it_fast(self):
        time_of = self.forecast("hdr", "--ranks", 8)
        for scale, verdict in ((1, "ok"), (0.1, "fast")):
            log = self.write("log", tidy(("allreduce", "default", 8, lambda size: scale * time_of(size))))
            for row in self.collcast("diagnose", log, "--machine", "hdr")["verdicts"]:
                self.assertEqual(row["verdict"], verdict)
                self.assertAlmostEqual(row["expected_us"] / time_of(row["bytes"]), 1)

    def test_offload_that_did_not_run(self):
        log = self.write("log", tidy(("allreduce", "default", 1024, self.forecast("hdr", "--ranks", 1024))))
        faults = self.collcast("diagnose", log, "--machine", "hdr", "--in-network", "sharp-v2", status=1)["faults"]
        self.assertEqual(faults[0]["cause_kind"], "no_offload")

    def test_the_api(self):
        request = {"command": "diagnose", "files": [{"text": (LOGS / "slow-at-every-size.txt").read_text()}], "ranks": 8, "machine": "hdr"}
        replies = self.run_collcast("api", input=f"{json.dumps(request)}\n{json.dumps(request | {'ranks': 1 << 20})}\n").stdout.splitlines()
        self.assertEqual(json.loads(replies[0])["slow"], 7)
        self.assertIn("limit of 65536", replies[1])


class AgainstAnotherRun(DiagnoseTest):
    def test_noise_is_ignored_and_a_small_loss_is_not(self):
        dice = random.Random(1)

        def run(scale, noise):
            return osu("Allreduce", lambda size: scale * line(8, 4)(size) * dice.lognormvariate(0, noise))
        for noise in (0.03, 0.15):
            self.collcast("diagnose", self.write("a", run(1.05, noise)), "--against", self.write("b", run(1, noise)))
        reply = self.collcast("diagnose", self.write("a", run(1.35, 0.02)), "--against", self.write("b", run(1, 0.02)), status=1)
        self.assertEqual(reply["slow"], len(SIZES))
        self.assertEqual({row["verdict"] for row in self.collcast("diagnose", "b", "--against", "a")["verdicts"]}, {"fast"})

    def test_a_fault_that_both_have_is_no_change(self):
        self.collcast("diagnose", LOGS / "latency-cliff.txt", "--against", LOGS / "latency-cliff.txt")
        self.refuses("no call in common", "diagnose", LOGS / "latency-cliff.txt", "--against", LOGS / "slow-at-every-size.txt")

    def test_a_slow_link(self):
        before = self.write("before", osu("", line(2, 12)) + osu("Allreduce", line(8, 4)))
        self.finds("slow_link", (4096, 4 << 20), osu("", line(2, 4)) + osu("Allreduce", line(8, 1.3)), "--against", before)

    def test_too_few_nics(self):
        def run(nics):
            return "collective,library,ranks,ppn,nics,bytes,time_us\n" + "".join(
                f"allreduce,NCCL,16,8,{nics},{size},{line(30, 12 * nics)(size)}\n" for size in SIZES)
        self.assertIn("1 of 8 NICs", self.finds("few_nics", (1 << 17, 4 << 20), run(1), "--against", self.write("before", run(8)))["evidence"])
