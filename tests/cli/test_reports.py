"""Logs after the shape of people's bug reports, and the files that they come in."""

import gzip
import json
import random
import re

from support import EXAMPLES, PUBLIC, ROOT, CommandTest, needs_public_data
from test_diagnose import SIZES, between, line, osu

CASES = ROOT / "tests" / "fixtures" / "cases"
TWO_NICS = ("--machine", "a100", "--nics", 2, "--nic-gbytes", 25)


def slow_sizes(reply):
    return [row["bytes"] for row in reply["verdicts"] if row["verdict"] == "slow"]


class Report(CommandTest):
    def faults(self, name, *flags):
        return self.collcast("diagnose", CASES / name, *flags, status=1)["faults"]

    def rows(self, name, *flags):
        return self.collcast("import", CASES / name, *flags)["measurements"]


class Remedies(Report):
    def test_the_algorithm_that_is_quick_on_both_sides(self):
        self.assertEqual([fault["environment"]["OMPI_MCA_coll_tuned_alltoall_algorithm"] for fault in self.faults("osu-two-humps.txt")], ["4", "4"])

    def test_not_what_nccl_runs(self):
        fault = self.faults("nccl-one-slow-size.txt")[0]
        runs = self.collcast("predict", "a100", "--collective", "allreduce", "--ranks", 8, "--ppn", 4, "--bytes", "128K", "--algorithm", "default")
        self.assertNotIn(runs["predictions"][0]["effective_algorithm"], fault["environment"].get("NCCL_ALGO", ""))

    def test_buffers_on_gpus(self):
        faults = self.faults("osu-gpu-buffers.txt", "--ranks", 64, "--ppn", 4, "--library", "cray", "--machine", "slingshot")
        self.assertEqual({fault["cause_kind"] for fault in faults}, {"gpu_buffers"})
        reply = self.collcast("diagnose", CASES / "osu-gpu-buffers.txt", "--against", CASES / "osu-host-buffers.txt", status=1)
        self.assertEqual(reply["faults"][0]["cause_kind"], "gpu_buffers")
        self.assertIn("the buffers differ", reply["warnings"][0])

    def test_a_threshold_is_spelt_for_the_network(self):
        for start, names in {"mpirun -np 2 -x FI_PROVIDER=cxi osu_latency": {"FI_CXI_RDZV_THRESHOLD"},
                             "mpirun -np 2 --mca pml ucx osu_latency": {"UCX_RNDV_THRESH"},
                             "MVAPICH2 version 2.3.7": {"MV2_IBA_EAGER_THRESHOLD", "MV2_VBUF_TOTAL_SIZE"}}.items():
            log = self.write("log", osu("", between(1024, 4096, line(9, 10), line(2, 10)), start))
            self.assertEqual(set(self.collcast("diagnose", log, status=1)["faults"][0]["environment"]), names)

    def test_no_remedy_names_what_ran_or_is_for_another_library(self):
        prefixes = {"openmpi:4.1": ("OMPI_MCA_", "UCX_", "FI_"), "openmpi:5.0": ("OMPI_MCA_", "UCX_", "FI_"), "mpich": ("MPIR_CVAR_", "UCX_", "FI_"),
                    "intel": ("I_MPI_", "UCX_", "FI_"), "nccl": ("NCCL_",)}
        dice, forced = random.Random(29), 0
        for _ in range(60):
            library, ranks, collective = dice.choice(list(prefixes)), dice.choice([8, 16, 24]), dice.choice(["allreduce", "bcast", "allgather", "alltoall"])
            first = dice.choice(SIZES[:-5])
            time_of = between(first, first << dice.randint(1, 3), lambda size: 20 * line(10, 4)(size), line(10, 4))
            log = self.write("log", "collective,library,ranks,ppn,bytes,time_us\n" + "".join(f"{collective},{library},{ranks},1,{size},{time_of(size)}\n" for size in SIZES))
            for fault in self.collcast("diagnose", log, "--assume", "commutative,same-datatypes,no-fp8", status=1)["faults"]:
                self.assertTrue(all(name.startswith(prefixes[library]) for name in fault["environment"]), fault)
                if named := re.search(r"force (\w+) in", fault["remedy"]):
                    forced += 1
                    ran = self.collcast("predict", "a100" if library == "nccl" else "generic", "--collective", collective, "--library", library, "--ranks", ranks,
                                        "--algorithm", "default", "--bytes", f"{fault['first_bytes']}:{fault['last_bytes']}")["predictions"]
                    self.assertNotIn(named[1], {each["effective_algorithm"] for each in ran}, fault)
        self.assertGreater(forced, 20)


class Limits(Report):
    def test_half_of_the_nics_rate(self):
        reply = self.collcast("diagnose", EXAMPLES / "half-line-rate.txt", *TWO_NICS, status=1)
        self.assertEqual(slow_sizes(reply), [1 << 28, 1 << 30, 1 << 32])
        self.assertAlmostEqual(reply["verdicts"][-1]["busbw_gbytes"], 26.6, delta=0.05)
        self.assertAlmostEqual(reply["verdicts"][-1]["share_of_limit"], 0.53, delta=0.005)
        self.assertRegex(reply["faults"][0]["remedy"], "ACS.*GPUDirect")
        self.assertNotIn("falls back", str(reply["summary"]))
        self.assertIn("96% of the 50 GB/s", str(self.collcast("diagnose", CASES / "full-line-rate.txt", *TWO_NICS)["summary"]))

    def test_a_rate_above_the_nics_is_normal(self):
        log = self.write("log", f"collective,library,ranks,ppn,bytes,time_us\nallreduce,NCCL,16,8,{1 << 32},12000\n")
        self.assertIn("Over 100% is normal", str(self.collcast("diagnose", log, "--machine", "h100")["summary"]))

    def test_perftest(self):
        self.assertRegex(self.faults("ib_write_bw.txt", "--machine", "hdr")[0]["evidence"], r"1 MiB goes at .*98\.91 Gb/s\), (49|5\d)%")
        latencies = "Send Latency Test\n #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec]\n 2 1000 0.98 4.10 1.04 1.06\n"
        self.assertEqual([(row["kind"], row["time_us"]) for row in self.collcast("import", self.write("log", latencies))["measurements"]], [("pingpong", 1.04)])

    @needs_public_data
    def test_a_real_log_with_gpudirect_is_cleared(self):
        rows = self.collcast("import", PUBLIC / "gpu/snellius/raw/allreduce_2nodes_debug.log")["measurements"]
        self.assertFalse(any(row.get("lacks_gpudirect") or row.get("one_of_copies") for row in rows))


class StatedCauses(Report):
    def test_gpudirect_is_off(self):
        for flags in [(), ("--machine", "a100")]:
            self.assertEqual({fault["cause_kind"] for fault in self.faults("gpudirect-off.txt", *flags)}, {"no_gpudirect"})
        self.collcast("import", CASES / "gpudirect-off.txt", "-o", "kept.json")
        self.assertEqual(self.collcast("diagnose", "kept.json", status=1)["faults"][0]["cause_kind"], "no_gpudirect")
        self.collcast("diagnose", self.write("log", re.sub(r"(via NET/IB/\d)", r"\1/GDRDMA", (CASES / "gpudirect-off.txt").read_text())))

    def test_built_without_mpi(self):
        self.assertEqual([fault["cause_kind"] for fault in self.faults("built-without-mpi.txt", "--machine", "a100")], ["built_without_mpi"])
        self.assertEqual({(row["ranks"], row["ranks_per_node"]) for row in self.rows("built-without-mpi.txt")}, {(2, 2)})

    def test_rules_that_were_never_loaded(self):
        fault = self.faults("rules-never-loaded.txt", "--rules", CASES / "rules.conf")[0]
        self.assertEqual((fault["cause_kind"], fault["environment"]["OMPI_MCA_coll_tuned_dynamic_rules_filename"]), ("rules_not_loaded", "./rules.conf"))

    def test_debug_lines_alone(self):
        fault = self.faults("debug-lines-alone.txt")[0]
        self.assertEqual(fault["what"], "16 ranks on 2 nodes")
        self.assertIn("fell back to TCP", fault["cause"])
        self.refuses("no timings", "fit", CASES / "debug-lines-alone.txt")


class BadNodes(Report):
    def test_the_node_that_the_slow_runs_share(self):
        reply = self.collcast("diagnose", EXAMPLES / "four-pairs.txt", status=1)
        self.assertEqual([row["verdict"] for row in reply["verdicts"][::3]], ["slow", "ok", "slow", "ok"])
        self.assertEqual([fault["hosts"] for fault in reply["faults"]], [["n14"], ["n14"]])

    def test_a_folder_of_runs(self):
        (self.work / "runs").mkdir()
        self.write("runs/job.sh", "#!/bin/sh\necho hello\n")
        for hosts in ("a,b", "c,d", "a,c", "b,d"):
            self.write(f"runs/{hosts}", osu("", line(2, 5 if "d" in hosts else 12), f"mpirun -np 2 -H {hosts} osu_latency"))
        reply = self.collcast("diagnose", "runs", status=1)
        self.assertEqual({tuple(fault["hosts"]) for fault in reply["faults"]}, {("d",)})
        self.assertIn("job.sh", reply["warnings"][0])

    def test_a_survey(self):
        def faults(slowdown, groups=1):
            dice = random.Random(1)
            rows = [{"kind": "survey", "bytes": 1 << 20, "time_us": 100 * slowdown(a, b) * dice.uniform(1, 1.1), "hosts": f"n{a},n{b}", "groups": groups}
                    for a in range(9) for b in range(a)]
            log = self.write("log", json.dumps({"format": "collcast-measurements", "version": 4, "measurements": rows}))
            return [(fault["cause_kind"], fault["hosts"]) for fault in json.loads(self.run_collcast("api", input=json.dumps({"command": "diagnose", "files": [str(log)]})).stdout)["faults"]]

        self.assertEqual(faults(lambda a, b: 1), [])
        self.assertEqual(faults(lambda a, b: 2 if 4 in (a, b) else 1), [("slow_link", ["n4"])])
        self.assertEqual(faults(lambda a, b: 2 if {a, b} & {1, 7} else 1), [("slow_link", ["n1", "n7"])])
        self.assertEqual(faults(lambda a, b: 2 if (a // 3 == 1) != (b // 3 == 1) else 1), [("slow_uplink", ["n3", "n4", "n5"])])
        self.assertEqual(faults(lambda a, b: 3 if a // 3 != b // 3 else 1, groups=4), [])

    def test_a_benchmark_with_no_model(self):
        self.assertAlmostEqual(self.faults("alltoallv-after.txt", "--against", CASES / "alltoallv-before.txt")[0]["factor"], 20, delta=0.2)


class Reading(Report):
    def test_blanked_hosts(self):
        for flags in [(), ("--ppn", 8)]:
            self.assertEqual({(row["ranks"], row["ranks_per_node"], row["placement"]) for row in self.rows("hosts-blanked.txt", *flags)}, {(16, 8, "cyclic")})

    def test_a_pcie_card(self):
        self.collcast("fit", CASES / "h100-pcie.txt", "-o", "card.json")
        forecasts = self.collcast("predict", "card.json", "--collective", "allreduce", "--ranks", 4, "--ppn", 4, "--bytes", "1G")["predictions"]
        self.assertEqual({each["effective_algorithm"] for each in forecasts}, {"ring", "tree"})
        self.assertIn("--machine pcie", str(self.collcast("diagnose", CASES / "h100-pcie.txt", "--machine", "h100")["warnings"]))

    def test_times_that_cannot_be(self):
        self.refuses("time_ms", "fit", CASES / "milliseconds.csv")
        reply = self.collcast("import", CASES / "cut-in-a-number.csv")
        self.assertEqual(reply["measurements"][-1]["bytes"], 2 << 20)
        self.assertIn(":24: left out", reply["warnings"][0])

    def test_rank_tags_and_json(self):
        rows = self.rows("rank-tags-in-rows.txt")
        self.assertEqual((len(rows), rows[8]["ranks"], rows[8]["bytes"], rows[8]["time_us"]), (13, 24, 64 << 20, 24620))
        rows = self.rows("nccl-tests.json")
        self.assertEqual((len(rows), rows[3]["ranks"], rows[3]["bytes"], rows[3]["time_us"], rows[3]["library"]), (4, 8, 1 << 30, 4022.7, "NCCL 2.28.3"))

    def test_gzip_utf16_and_standard_input(self):
        def times(*arguments, **options):
            return [row["time_us"] for row in self.collcast("import", *arguments, **options)["measurements"]]

        text = (CASES / "osu-two-humps.txt").read_text()
        expected = times(CASES / "osu-two-humps.txt")
        self.assertEqual(times("-", input=text), expected)
        for content in (gzip.compress(text.encode()), text.replace("\n", "\r\n").encode("utf-16"), ("\ufeff" + text).encode("utf-16-be")):
            (self.work / "log").write_bytes(content)
            self.assertEqual(times("log"), expected)
        (self.work / "log").write_bytes(gzip.compress(text.encode())[:-20])
        self.refuses("cut short", "import", "log")

    def test_ipm(self):
        reply = self.collcast("whatif", "hdr", CASES / "ipm.txt", "--bandwidth-scale", 2)
        self.assertAlmostEqual(reply["total_us"], 20e6, delta=1)
        self.assertEqual([(call["name"], round(call["share"], 3)) for call in reply["unmodelled"]], [("MPI_Allreduce", 0.2), ("MPI_Waitall", 0.1)])
        self.assertGreater(reply["speedup_high"], 1.15)


class Audit(Report):
    def test_only_the_first_fault(self):
        (finding,) = self.collcast("audit", CASES / "count-off-by-one.conf", status=1)["findings"]
        self.assertEqual(finding["line"], 5)
        self.assertRegex(finding["message"], "promises 3 rules, and 2 follow.*ignores the whole file")

    def test_tuner_files(self):
        reply = self.collcast("audit", CASES / "nccl-tuner.conf")
        self.assertEqual((reply["format"], reply["findings"]), ("nccl", []))
        self.assertEqual([rule["algorithm"] for rule in reply["rules"]], ["tree", "tree", "ring", "default"])
        self.collcast("select", "h100", "--format", "nccl", "--ranks", 64, "--ppn", 8, "--min-gain", 0.01, "-o", "ours.conf")
        self.assertEqual(self.collcast("audit", "h100", "ours.conf")["format"], "nccl")
        faulty = "allreduce,0,99,tree,ll,0,-1,-1\nallreduce,8,9,ring,ll,0,2,16\nbroadcast,0,9,tree,ll,0,2,16\nallreduce,0,9,Ring,ll,0,2,16\n"
        findings = self.collcast("audit", self.write("tuner.conf", faulty), status=1)["findings"]
        self.assertEqual([(each["line"], each["kind"]) for each in findings], [(2, "unreachable"), (3, "unreachable"), (4, "malformed")])
