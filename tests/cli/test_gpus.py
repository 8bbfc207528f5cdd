"""GPU machines, from the command line."""

import csv
import json
import os
import subprocess
from unittest import mock

from support import BUILD, PUBLIC, ROOT, CommandTest, needs_public_data

from nccl_tuner import Communicator, load

HEADER = "collective,algorithm,protocol,library,ranks,ranks_per_node,bytes,time_us,statistic,datatype,buffers\n"


class Gpus(CommandTest):
    def forecasts(self, machine, *flags, collective="allreduce", ranks=64, size="1GiB"):
        return self.collcast("predict", *machine.split(), "--collective", collective, "--ranks", ranks, "--ppn", 8,
                             "--bytes", size, *flags)["predictions"]

    def test_lists_what_nccl_allows_with_its_bandwidths(self):
        listed = {each["algorithm"]: each for each in self.forecasts("b200 --in-network sharp-v3")}
        self.assertEqual(set(listed), {"default", "ring", "tree", "nvls", "nvls_tree", "collnet_chain", "collnet_direct"})
        ring = listed["ring"]
        self.assertAlmostEqual(ring["algbw_gbytes"], 2 ** 30 / ring["time_us"] / 1e3)
        self.assertAlmostEqual(ring["busbw_gbytes"], ring["algbw_gbytes"] * 2 * 63 / 64)
        self.assertEqual({each["algorithm"] for each in self.forecasts("a100")}, {"default", "ring", "tree"})

    def test_says_how_nccl_tests_counts_a_block(self):
        gathered = self.forecasts("h100", "--algorithm", "ring", collective="allgather", size="1MiB")[0]
        self.assertEqual(gathered["whole_bytes"], 64 << 20)
        self.assertAlmostEqual(gathered["busbw_gbytes"], (63 << 20) / gathered["time_us"] / 1e3)
        text = self.run_collcast("predict", "h100", "--collective", "allgather", "--ranks", 64, "--ppn", 8, "--bytes", "1MiB").stdout
        self.assertIn("busbw", text)
        self.assertIn("64 MiB", text)

    def test_ll_wins_short_calls_and_simple_long_ones(self):
        for size, best in (("8", "ll"), ("4GiB", "simple")):
            times = {protocol: self.forecasts("a100", "--algorithm", "ring", "--protocol", protocol, size=size)[0]["time_us"]
                     for protocol in ("ll", "ll128", "simple")}
            self.assertEqual(min(times, key=times.get), best)
            self.assertEqual(self.forecasts("a100", "--algorithm", "ring", size=size)[0]["protocol"], best)

    def test_an_alltoall_is_bound_by_the_nics(self):
        for nics in (2, 8):
            time_us = self.forecasts(f"h100 --nics {nics} --nic-gbytes 25", collective="alltoall", ranks=32, size="64MiB")[0]["time_us"]
            self.assertAlmostEqual(8 * 24 * 2 ** 26 / (nics * 25e3) / time_us, 0.97, delta=0.02)

    def test_mpi_runs_on_a_gpu_machine_too(self):
        listed = self.forecasts("h100", "--library", "openmpi", ranks=16)
        self.assertIn("rabenseifner", [each["algorithm"] for each in listed])
        self.assertNotIn("protocol", listed[0])

    def test_schedule_proves_an_algorithm_without_a_machine(self):
        reply = self.collcast("schedule", "--library", "nccl", "--collective", "allreduce", "--algorithm", "nvls_tree", "--ranks", 12,
                              "--ppn", 4, "--bytes", "4K", "--check")
        self.assertEqual((reply["effective_algorithm"], reply["fault"]), ("nvls_tree", None))
        names = [each["name"] for each in self.collcast("algorithms", "--library", "nccl", "--collective", "allgather")["algorithms"]]
        self.assertEqual(set(names), {"default", "ring", "nvls", "collnet_direct"})

    def test_a_fit_finds_slow_nics_and_that_ll128_is_off(self):
        self.collcast("machine", "a100", "--nic-gbytes", 12.5, "-o", "truth.json")
        machine = json.loads((self.work / "truth.json").read_text())
        gpu = machine["node"]["gpu"]
        gpu["kernels"] = [each for each in gpu["kernels"] if each["protocol"] != "ll128"]
        self.write("truth.json", json.dumps(machine))
        self.write("timings.csv", HEADER + "".join(
            f"allreduce,default,,NCCL,{each['ranks']},8,{each['bytes']},{each['time_us']},mean,double,gpu\n"
            for each in self.forecasts("truth.json", "--algorithm", "default", ranks="8,16,32", size="1K:1GiB")))
        assumed = " ".join(self.collcast("fit", "timings.csv", "-o", "fitted.json")["assumed"])
        self.assertIn("no file names the GPU", assumed)
        self.assertIn("no LL128", assumed)
        for size in ("8K", "8GiB"):
            fitted, true = (self.forecasts(name, "--algorithm", "default", ranks=256, size=size)[0] for name in ("fitted.json", "truth.json"))
            self.assertAlmostEqual(fitted["time_us"] / true["time_us"], 1, delta=0.1)

    def test_a_plain_table_can_name_an_algorithm_that_is_known_only_from_timings(self):
        self.write("timings.csv", HEADER + "".join(
            f"allreduce,{algorithm},,NCCL,{ranks},8,{size},{share * (30 + ranks + size / 1e5)},mean,double,gpu\n"
            for algorithm, share in (("default", 1), ("vendor_tree", 0.5)) for ranks in (16, 32) for size in (8**power for power in range(1, 9))))
        self.collcast("fit", "timings.csv", "-o", "m.json")
        question = ("select", "m.json", "--format", "csv", "--collective", "allreduce", "--ranks", 16, "--ppn", 8)
        self.assertNotIn("vendor_tree", self.run_collcast(*question).stdout)
        self.assertIn("vendor_tree", self.run_collcast(*question, "--assume", "commutative").stdout)

    def test_a_machine_file_with_a_bad_kernel_is_refused(self):
        self.collcast("machine", "h100", "-o", "m.json")
        text = (self.work / "m.json").read_text()
        for old, new, cause in (('"nic_share": 0.97', '"nic_share": 0', "nic_share"), ('"point_to_point"', '"ring"', "came before"),
                                ('"hopper"', '"pascal"', "GPU generation")):
            self.write("bad.json", text.replace(old, new))
            self.refuses(cause, "predict", "bad.json", "--collective", "allreduce", "--ranks", 8, "--bytes", 8)

    @needs_public_data
    def test_a_log_needs_no_flags(self):
        reply = self.collcast("fit", PUBLIC / "gpu/snellius/raw/allreduce_2nodes_debug.log", "-o", "m.json")
        node = reply["machine"]["node"]
        self.assertEqual((node["gpu"]["generation"], node["nics"]), ("hopper", 4))
        # The same cluster took 76968 µs for this Allgather, which shows four NICs of half the preset's rate.
        gathered = self.collcast("predict", "m.json", "--collective", "allgather", "--ranks", 8, "--ppn", 4, "--bytes", "1GiB",
                                 "--algorithm", "default")["predictions"][0]
        self.assertAlmostEqual(gathered["time_us"] / 76968, 1, delta=0.15)

    @needs_public_data
    def test_small_jobs_forecast_jobs_sixty_times_as_large(self):
        with (PUBLIC / "gpu/polaris/collectives.csv").open() as file:
            lines = [(int(row[4]), ",".join(row) + "\n") for row in csv.reader(file) if row[0] == "allgather"]
        self.write("small.csv", HEADER + "".join(line for ranks, line in lines if ranks <= 32))
        self.write("large.csv", HEADER + "".join(line for ranks, line in lines if ranks > 32))
        self.collcast("fit", "small.csv", "--base", "a100", "--nics", 2, "-o", "m.json")
        self.assertLess(self.collcast("validate", "m.json", "large.csv")["median_error"], 0.12)


class TunerFile(CommandTest):
    def select(self, *flags):
        reply = self.collcast("select", *flags, "--format", "nccl", "--collectives", "allreduce", "--ranks", 32, "--ppn", 8, "-o", "tuner.conf")
        lines = [line.split(",") for line in (self.work / "tuner.conf").read_text().splitlines() if not line.startswith("#")]
        return reply, lines

    def test_with_no_rule_there_is_no_line_and_nothing_to_load(self):
        reply, lines = self.select("a100", "--min-gain", 10)
        self.assertEqual((reply["environment"], lines), ({}, []))

    def test_sharp_is_switched_on_where_it_wins_and_binds_no_other_communicator(self):
        reply, lines = self.select("b200", "--in-network", "sharp-v3", "--bytes", "8GiB:32GiB", "--min-gain", 0.1)
        self.assertEqual(reply["environment"], {"NCCL_COLLNET_ENABLE": "1", "NCCL_TUNER_CONFIG_FILE": str(self.work / "tuner.conf"),
                                                "NCCL_TUNER_PLUGIN": str(BUILD.resolve() / "libcollcast-nccl-tuner.so")})
        self.assertIn(lines[0][3], ("nvls", "collnet_direct", "collnet_chain"))
        self.assertEqual({(line[0], *line[5:]) for line in lines}, {("allreduce", "0", "4", "32")})
        self.assertNotIn("NCCL_ALGO", reply["table"] + " ".join(reply["warnings"]))

    def test_the_ring_is_named_for_many_ranks_only_without_fp8(self):
        def algorithms(*flags):
            return {line[3] for machine in ("a100", "h100", "mi300x") for line in self.select(machine, "--min-gain", 0, "--bytes", "8:8GiB", *flags)[1]}

        self.assertNotIn("ring", algorithms("--assume", "commutative,same-datatypes"))
        self.assertIn("ring", algorithms("--assume", "no-fp8"))

    def test_pat_is_not_displaced(self):
        reply = self.collcast("select", "h100", "--in-network", "sharp-v3", "--format", "nccl", "--collectives", "allgather,reduce_scatter", "--ranks", "4,64",
                              "--ppn", 1, "--min-gain", 0, "--assume", "no-fp8")
        self.assertEqual({rule["algorithm"] for rule in reply["rules"]}, {"default"})

    def test_the_plug_in_changes_just_the_calls_that_have_a_rule(self):
        subprocess.run(["python3", "-B", ROOT / "tests/bench/nccl_tuner.py", "--build", BUILD], check=True)

    def test_the_plug_in_keeps_to_what_nccl_allows_and_refuses_a_damaged_file(self):
        plugin = load(BUILD / "libcollcast-nccl-tuner.so")
        with mock.patch.dict(os.environ, NCCL_TUNER_CONFIG_FILE=str(self.write("t", "# By hand\r\n\r\nAllReduce, 0, 99, Ring, LL128, 0, -1, -1\r\n"))):
            self.assertEqual(Communicator(plugin, 16).answer("allreduce", 8), ([("ring", "ll128")], 0))
            # What is left of NCCL's mark once it has scaled the ring's costs for fp8.
            self.assertEqual(Communicator(plugin, 16).answer("allreduce", 8, {("ring", "ll128"): -1024}), ([], 0))
            self.write("t", "allreduce,0,99,rnig,ll,0,-1,-1\n")
            self.assertRaises(RuntimeError, Communicator, plugin, 16)
            (self.work / "t").unlink()
            self.assertRaises(RuntimeError, Communicator, plugin, 16)
