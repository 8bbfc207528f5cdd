"""Other tools' logs, as people paste them."""

import json
import re
import shutil
import subprocess
import unittest

from support import BUILD, ROOT, CommandTest

LOGS = ROOT / "tests" / "fixtures" / "logs"
SEEDS = ROOT / "tests" / "fuzz" / "inputs" / "logs"


def facts(rows, *keys):
    """The different values of these keys, in order."""
    return list(dict.fromkeys(tuple(row.get(key) for key in keys) for row in rows))


class LogTest(CommandTest):
    def read(self, log, *flags):
        reply = self.collcast("import", LOGS / log, *flags)
        return reply["measurements"], "\n".join(reply["warnings"])


class WhatRan(LogTest):
    def test_the_job_comes_from_the_log(self):
        for log, expected in {
            "nccl-blank-operation.txt": [("alltoall", 16, None, None)],
            "nccl-rank-list-shortened.txt": [("alltoall", 32, 8, None)],
            "nccl-split-groups.txt": [("allreduce", 2, 1, 4)],
            "osu-many-pairs.txt": [("pairs", 64, 32, None)],
            "osu-three-jobs.txt": [("allgather", ranks, None, None) for ranks in (8, 32, 128)],
            "imb-second-table-untitled.txt": [("bcast", 8, None, None)],
        }.items():
            with self.subTest(log):
                self.assertEqual(facts(self.read(log)[0], "kind", "ranks", "ranks_per_node", "groups"), expected)
        self.assertEqual(facts(self.read("nccl-blank-operation.txt")[0], "bytes", "time_us")[0], (65536, 317.8))
        self.assertRegex(self.read("imb-second-table-untitled.txt")[1], ":13: left out: .* ranks are not known")
        self.assertEqual(facts(self.read("osu-ze-buffers.txt")[0], "gpu_buffers"), [(True,)])
        self.assertEqual(facts(self.read("intel-mpi-banner.txt")[0], "library", "transport"), [("Intel MPI 2021.10", "mlx")])

    def test_launch_lines(self):
        table = "\n# OSU MPI Broadcast Latency Test\n# Size Avg Latency(us)\n8 2.00\n"
        for line, expected in {
            "srun -N 4 --ntasks-per-node=16 ./osu_bcast": (64, 16, "default"),
            "#SBATCH --nodes=2\n#SBATCH --ntasks-per-node=3\nsrun osu_bcast": (6, 3, "default"),
            "mpirun -np 6 -H a:3,b:3 /opt/osu_bcast -m 8": (6, 3, "default"),
            "mpiexec -n 8 -ppn 2 -genv MPIR_CVAR_BCAST_INTRA_ALGORITHM binomial osu_bcast": (8, 2, "binomial"),
            "mpirun -n 4 --mca coll_tuned_use_dynamic_rules 1 \\\n --mca coll_tuned_bcast_algorithm 3 osu_bcast": (4, None, "pipeline"),
            "mpirun -n 4 --mca coll_tuned_bcast_algorithm 3 osu_bcast": (4, None, "default"),
            "jsrun -n 4 -a 2 -r 1 osu_bcast": (8, 2, "default"),
            "mpirun -np 2 osu_latency": (None, None, "default"),
        }.items():
            with self.subTest(line):
                rows, _ = self.read(self.write("log", line + table))
                self.assertEqual(facts(rows, "ranks", "ranks_per_node", "algorithm"), [expected])

    def test_nccl_debug_lines(self):
        rows, warnings = self.read(SEEDS / "nccl-debug.txt")
        self.assertEqual(warnings, "")
        self.assertEqual(facts(rows, "library", "gpu", "ranks", "ranks_per_node", "nics", "transport"),
                         [("NCCL 2.27.3", "NVIDIA H100 80GB HBM3", 4, 2, 2, "IB")])
        self.assertEqual(facts(rows, "time_us", "protocol", "channels"), [(20.48, "ll", 1), (25.6, "ll", 4), (65.54, "ll128", 8)])
        self.assertEqual(["tree" in row["algorithm"] for row in rows], [True, True, False])

    def test_a_flag_that_the_log_contradicts_is_named(self):
        rows, warnings = self.read("intel-mpi-banner.txt", "--ranks", 4, "--library", "mpich")
        self.assertEqual(facts(rows, "ranks"), [(16,)])
        self.assertIn("contradicts --ranks 4", warnings)
        self.assertIn("contradicts --library mpich", warnings)

    def test_wrong_results_are_named(self):
        self.assertIn("wrong results at 64 B:", self.read("osu-validation-failed.txt")[1])
        self.assertIn("wrong results at 1 MiB, 8 MiB:", self.read("nccl-wrong-results.txt")[1])


class DamagedRows(LogTest):
    def test_rows_are_read_through_remarks_and_debug_text(self):
        for log, (count, size, time) in {"imb-remark-after-row.txt": (6, 1 << 20, 3911.4), "osu-debug-text-in-rows.txt": (6, 32768, 16.23),
                                         "nccl-info-splits-row.txt": (4, 8192, 28.4), "osu-time-stamps.txt": (5, 512, 5.02)}.items():
            with self.subTest(log):
                times = dict(facts(self.read(log)[0], "bytes", "time_us"))
                self.assertEqual((len(times), times[size]), (count, time))

    def test_text_anywhere_in_a_row_never_changes_it_in_silence(self):
        row = "4096                    7.34"
        for debris in ("[node02:5120] endpoint is ready\n", "[1700000012.345678] UCX DEBUG x\n", "warning: slow"):
            for cut in (0, 2, 4, 10, len(row) - 3, len(row) - 1, len(row)):
                text = (f"# OSU MPI Latency Test\n# Size  Latency (us)\n1024                    6.20\n2048                    6.37\n"
                        f"{row[:cut]}{debris}{row[cut:]}\n8192                    9.10\n")
                with self.subTest(text):
                    rows, warnings = self.read(self.write("log", text))
                    whole = [(1024, 6.2), (2048, 6.37), (4096, 7.34), (8192, 9.1)]
                    self.assertIn(facts(rows, "bytes", "time_us"), [whole, whole[:2] + whole[3:]])
                    self.assertTrue(len(rows) == 4 or re.search(r"log:[56]: left out", warnings), warnings)


class Titles(LogTest):
    """Every benchmark of OSU 7.4, IMB 2021 and nccl-tests 2.19 is read as itself, or left out under its name."""

    def check(self, titles, table_of):
        """Many tables to a log, so that none may pass for the one above it either."""
        names = list(titles)
        for batch in (names[start::3] for start in range(3)):
            rows, warnings = self.read(self.write("log", "".join(map(table_of, batch))), "--ranks", 4)
            self.assertEqual([("i" if row.get("nonblocking") else "") + row["kind"] for row in rows], [titles[name] for name in batch if titles[name]])
            self.assertNotIn("cut short", warnings)
            for name in batch:
                if titles[name] is None:
                    self.assertRegex(warnings, rf"(?m)no model for .*{re.escape(name)}( |$)")

    def test_a_log_of_nothing_else_is_refused_for_that(self):
        self.assertRegex(self.run_collcast("import", LOGS / "osu-alltoallv.txt", status=2).stderr, "no model for OSU MPI All-to-Allv")

    def test_osu(self):
        exchange = " Personalized Exchange"
        modelled = {"Allgather": "allgather", "Allreduce": "allreduce", "All-to-All" + exchange: "alltoall", "Barrier": "barrier",
                    "Broadcast": "bcast", "Gather": "gather", "Reduce": "reduce", "Reduce_scatter": "reduce_scatter", "Scatter": "scatter"}
        others = ["Allgatherv", "All-to-Allv" + exchange, "All-to-Allw" + exchange, "Gatherv", "Scatterv", "Reduce_scatter_block",
                  *(f"Neighborhood {name}" for name in ("Allgather", "Allgatherv", "Alltoall", "All-to-Allv", "Alltoallv", "Alltoallw"))]
        titles = {"MPI Latency": "pingpong", "MPI Multi Latency": "pairs", "MPI Bandwidth": "gap", "MPI Bi-Directional Bandwidth": "two_way_gap",
                  "MPI Multiple Bandwidth / Message Rate": "streams", "MPI Non-blocking All-to-All Latency": "ialltoall",
                  "NCCL Allreduce Latency": "allreduce"}
        for name in [*modelled, *others]:
            kind = modelled.get(name)
            titles |= {f"MPI {name} Latency": kind, f"MPI Non-blocking {name} Latency": kind and "i" + kind, f"MPI {name} Persistent Latency": None}
        titles |= dict.fromkeys([
            *(f"MPI {name}" for name in ("Latency Persistent", "Bandwidth Persistent", "Bi-Directional Bandwidth Persistent", "Hello World",
                                         "Init", "Multi-process Latency", "Multi-threaded Latency")),
            *(f"MPI_{name}" for name in ("Accumulate latency", "Compare_and_swap latency", "Fetch_and_op latency", "Get Bandwidth", "Get latency",
                                         "Get_accumulate latency", "Put Bandwidth", "Put Bi-directional Bandwidth", "Put Latency")),
            *(f"OpenSHMEM {name}" for name in ("Atomic Operation Rate", "Barrier Latency", "Broadcast Latency", "Collect Latency", "FCollect Latency", "Get",
                                               "Get_nb Message Rate", "Put", "Put Message Rate", "Put_nb Message Rate", "Put_nbi", "Reduce Latency")),
            *(f"UPC {name}" for name in ("MEMGET", "MEMPUT", *(f"{call} Latency" for call in ("Barrier", "Broadcast", "Exchange", "Gather", "GatherAll", "Reduce", "Scatter")))),
            *(f"UPC++ {name}" for name in ("Async Copy (Get)", "Async Copy (Put)",
                                           *(f"{call} Latency" for call in ("AllGather", "AlltoAll", "Broadcast", "Gather", "Reduce", "Scatter"))))])
        self.check(titles, lambda title: f"# OSU {title} Test v7.4\n# Size  {'Bandwidth (MB/s)' if 'Bandwidth' in title else 'Avg Latency(us)'}\n64  2.50\n")

    def test_imb(self):
        modelled = ["Allgather", "Allreduce", "Alltoall", "Barrier", "Bcast", "Gather", "Reduce", "Reduce_scatter", "Scatter"]
        titles = {"PingPong": "pairs", "Multi-PingPong": "pairs", "Sendrecv": "ring_shift", "PingPing": None}
        for name in [*modelled, "Allgatherv", "Alltoallv", "Gatherv", "Scatterv", "Reduce_scatter_block", "Reduce_local"]:
            kind = name.lower() if name in modelled else None
            titles |= {name: kind, f"Multi-{name}": kind, f"I{name.lower()}": kind and "i" + kind, f"I{name.lower()}_pure": kind and "i" + kind,
                       f"{name}_persist": None, f"{name}_persist_pure": None, f"{name}MT": None}
        titles |= dict.fromkeys("""Exchange ExchangeMT Uniband Biband Multi-Sendrecv Accumulate Window Unidir_Get Unidir_Put Bidir_Get Bidir_Put
            All_get_all All_put_all One_get_all One_put_all Get_local Put_local Get_all_local Put_all_local Exchange_get Exchange_put Get_accumulate
            Fetch_and_op Compare_and_swap Truly_passive_put Unirandom Birandom Corandom Stencil2D Stencil3D SendRecv_Replace PingPongMT Open_Close""".split())
        titles |= dict.fromkeys(f"{who}_{how}_{where}" for who in "SPC" for how in ("Read", "Write", "IRead", "IWrite") for where in ("Indv", "Expl", "Shared", "Priv"))
        table = "# Benchmarking {}\n# #processes = {}\n#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n64 1000 1.00 3.00 2.00\n"
        self.check(titles, lambda title: table.format(title, 4))
        self.check({name + suffix: kind for name, kind in (("PingPong", "pingpong"), ("PingPing", "exchange"))
                    for suffix in ("", "SpecificSource", "AnySource")}, lambda title: table.format(title, 2))

    def test_nccl_tests(self):
        titles = {"all_reduce": "allreduce", "all_gather": "allgather", "broadcast": "bcast", "alltoallv": None, "sendrecv": None, "hypercube": None}
        self.check(titles | {name: name for name in ("reduce", "reduce_scatter", "alltoall", "scatter", "gather")},
                   lambda title: f"# Collective test starting: {title}_perf\n# size count type redop root time algbw busbw #wrong\n"
                                 f"1024 {256 if title in ('all_reduce', 'reduce', 'broadcast') else 64} float sum -1 20.5 0.05 0.05 0\n")


class Rates(LogTest):
    """Fits from the benchmarks that time no lone message."""

    def fit(self, *logs):
        reply = self.collcast("fit", *logs, "-o", "machine.json")
        return json.loads((self.work / "machine.json").read_text()), "\n".join(reply["assumed"])

    def time_us(self, *call):
        return self.collcast("predict", "machine.json", "--bytes", "2M", "--collective", *call)["predictions"][0]["time_us"]

    def test_bandwidth_alone(self):
        _, assumed = self.fit(LOGS / "osu-bandwidth.txt")
        self.assertIn("the latency is the base's", assumed)
        self.assertAlmostEqual((2 << 20) / self.time_us("pingpong", "--ranks", 2) / 1e3, 11.6, delta=0.3)

    def test_a_ring_shift_alone(self):
        self.fit(LOGS / "imb-sendrecv-exchange.txt")
        self.assertAlmostEqual(self.time_us("pingpong", "--ranks", 2), 270.25, delta=10)

    def test_two_way_and_shared_rates(self):
        def table(launch, title, megabytes, heading="Bandwidth (MB/s)"):
            return f"{launch}\n# OSU MPI {title} Test\n# Size {heading}\n" + "".join(f"{1 << power} {megabytes:.2f}\n" for power in range(16, 23))
        machine, _ = self.fit(self.write("log", table("", "Bandwidth", 10000) + table("", "Bi-Directional Bandwidth", 12500) +
                                         table("srun -N 2 -n 16 osu_mbw_mr", "Multiple Bandwidth / Message Rate", 25000, "MB/s")))
        curves = next(level for level in machine["levels"] if level["name"] == "inter_node")["sendrecv"]
        for curve, megabytes in ((curves["send_gap"], 10000), (curves["two_way"], 6250), (machine["node"]["link"], 25000)):
            self.assertAlmostEqual(curve[-1]["per_byte_us"] * megabytes, 1, delta=0.02)

    def test_many_pairs_give_the_links_rate(self):
        machine, _ = self.fit(LOGS / "osu-many-pairs.txt")
        self.assertAlmostEqual(machine["node"]["link"][-1]["per_byte_us"] * 32 * 262144, 681.18, delta=15)


@unittest.skipUnless(shutil.which("time"), "GNU time is absent")
class Memory(CommandTest):
    def test_import_keeps_no_rows(self):
        """A row takes over 400 bytes as a record, and 1,500 as JSON in memory."""
        def peak_bytes(rows):
            self.write("many.csv", "bytes,time_us\n" + "8,1\n" * rows)
            peaks = [subprocess.run(["time", "--format", "%M", BUILD / "collcast", "import", source, "-o", target], cwd=self.work, check=True,
                                    capture_output=True).stderr.split()[-1] for source, target in (("many.csv", "a.json"), ("a.json", "b.json"))]
            self.assertEqual(len(json.loads((self.work / "b.json").read_text())["measurements"]), rows)
            return 1024 * max(map(int, peaks))
        self.assertLess(peak_bytes(50_000) - peak_bytes(10_000), 40_000 * 350)
