import json
import shutil

import jsonschema
from support import EXAMPLES, PUBLIC, ROOT, CommandTest, needs_public_data

ALLREDUCE = ("--collective", "allreduce", "--ranks", 8, "--bytes", "1MiB")
PROFILE = "collective,bytes,ranks,ranks_per_node,time_s,calls\n"


def schema(name):
    return json.loads((ROOT / "data" / "schemas" / f"{name}.schema.json").read_text())


class Forecasts(CommandTest):
    def test_a_given_machine_has_no_other_cost(self):
        self.collcast("machine", "--loggp", "L=2500,o=1500,g=1000,G=6", "-o", "m.json")
        reply = self.collcast("predict", "m.json", *ALLREDUCE, "--algorithm", 4)
        self.assertEqual(reply["predictions"][0]["algorithm"], "ring")
        self.assertAlmostEqual(reply["predictions"][0]["time_us"], 11086.964)

    def test_predictions_are_ordered_bounded_and_explained(self):
        rows = self.collcast("predict", "hdr", "--collective", "allreduce", "--ranks", 96, "--ppn", 16, "--bytes", "1M", "--explain")["predictions"]
        self.assertEqual([row["time_us"] for row in rows], sorted(row["time_us"] for row in rows))
        for row in rows:
            self.assertTrue(row["low_us"] < row["time_us"] < row["high_us"])
            self.assertAlmostEqual(sum(row["explain"].values()) / row["time_us"], 1, 4)
        self.assertGreater(next(row for row in rows if row["algorithm"] == "recursive_doubling")["explain"]["contention_us"], 0)

    def test_a_sweep_names_the_crossover(self):
        self.collcast("machine", "--alpha-beta", "alpha=5000,beta=2", "-o", "m.json")
        reply = self.collcast("predict", "m.json", "--collective", "allreduce", "--ranks", "4,8", "--bytes", "8:64MiB", "--library-only")
        first = reply["crossovers"][0]
        self.assertEqual((first["ranks"], first["from"], first["to"]), (4, "recursive_doubling", "rabenseifner"))
        self.assertAlmostEqual(first["bytes"], 10000, delta=40)

    def test_no_alltoall_is_too_costly_on_a_million_ranks(self):
        reply = self.collcast("predict", "hdr", "--collective", "alltoall", "--ranks", 1 << 20, "--ppn", 64, "--bytes", 8)
        self.assertIn("pairwise", [each["algorithm"] for each in reply["predictions"]])
        self.assertNotIn("too costly", " ".join(reply["warnings"]))
        self.assertEqual(next(each for each in reply["predictions"] if each["in_library"])["algorithm"], "modified_bruck")

    def test_a_fit_prints_what_a_person_can_use(self):
        rows = "".join(f"inter_node,{size},{2 + size / 2000 if size < 8192 else 10 + size / 1e4 if size < 1 << 20 else size / 5000 - 95}\n"
                       for size in (1 << power for power in range(25)))
        text = self.run_collcast("fit", self.write("p.csv", "level,bytes,time_us\n" + rows)).stdout
        self.assertRegex(text, r"inter_node: start-up latency 2.00 µs, peak bandwidth 9.1\d GB/s\nProtocol switches: .* to rendezvous")
        self.assertNotRegex(text, r"\s-\d")
        self.assertIn("To narrow the intervals most, ", text)

    def test_goal_has_each_message_at_both_ends(self):
        goal = self.run_collcast("schedule", *ALLREDUCE, "--algorithm", "ring", "--format", "goal", "--check").stdout
        self.assertTrue(goal.startswith("num_ranks 8\n"))
        self.assertEqual((goal.count("send 131072b"), goal.count("recv 131072b")), (112, 112))

    def test_validate_fails_above_its_limit(self):
        self.collcast("machine", "--alpha-beta", "alpha=1000,beta=0", "-o", "m.json")
        rows = "collective,algorithm,ranks,bytes,time_us\nallreduce,recursive_doubling,8,800,4\nallreduce,ring,8,800,2\nallreduce,trix3,8,800,1\n"
        reply = self.collcast("validate", "m.json", self.write("rows.csv", rows), "--max-error", 0.5, status=1)
        self.assertEqual((reply["points"], reply["skipped"], reply["mean_regret"]), (2, 1, 1))
        self.assertAlmostEqual(reply["median_error"], (0.25 + 6) / 2)


class StoredFiles(CommandTest):
    def test_keep_parts_collectives_from_messages(self):
        def kinds(*options):
            return sorted(row["kind"] for row in self.collcast("import", EXAMPLES / "two-cores.json", *options)["measurements"])
        messages, collectives = kinds("--keep", "messages"), kinds("--keep", "collectives")
        self.assertEqual(sorted(messages + collectives), kinds())
        self.assertEqual(set(collectives), {"allreduce", "reduce"})
        machine = self.collcast("fit", EXAMPLES / "two-cores.json", "--keep", "messages")["machine"]
        self.assertNotIn("anchors", machine["trust"])
        self.refuses("expected collectives or messages", "import", EXAMPLES / "two-cores.json", "--keep", "all")

    def test_an_impossible_time_is_kept_in_its_file_but_not_fitted(self):
        stored = self.collcast("import", EXAMPLES / "pingpong.csv")
        stored["measurements"][0]["time_us"] = 1e-300
        path = self.write("stored.json", json.dumps(stored))
        self.assertIn(1e-300, [row["time_us"] for row in self.collcast("import", path)["measurements"]])
        for command in (["fit"], ["validate", "hdr"]):
            self.assertIn("left out 1 timings below", self.run_collcast(*command, path).stderr)

    def test_a_newer_version_asks_for_an_upgrade(self):
        for name, command, newest in [("measurements", "fit", 4), ("machine", "machine", 3)]:
            newer = {"new_field": 1, **json.loads((ROOT / "tests" / "fixtures" / f"{name}-v1.json").read_text()), "version": newest + 1}
            self.refuses(f"from a newer collcast; this one reads up to version {newest}, so upgrade it", command, self.write("new.json", json.dumps(newer)))

    def test_files_follow_their_schemas(self):
        self.collcast("fit", EXAMPLES / "two-cores.json", "--in-network", "sharp-v2", "--torus", "4x4", "-o", "m.json")
        for path in [self.work / "m.json", *(ROOT / "data" / "presets").glob("*.json")]:
            jsonschema.validate(json.loads(path.read_text()), schema("machine"))
        jsonschema.validate(json.loads((EXAMPLES / "two-cores.json").read_text()), schema("measurements"))
        jsonschema.validate(self.collcast("import", EXAMPLES / "pingpong.csv"), schema("measurements"))


class BadInput(CommandTest):
    def test_causes_are_named(self):
        self.refuses("the file is empty", "fit", self.write("empty.csv", ""))
        self.refuses("too few points", "fit", self.write("two.csv", "bytes,time_us\n1,1\n2,1\n"))
        self.refuses("--ranks", "fit", self.write("osu.txt", "# OSU MPI Allreduce Latency Test\n# Size Avg Latency(us)\n4 1.00\n"))
        self.refuses('did you mean "ring"', "predict", "hdr", *ALLREDUCE, "--algorithm", "rnig")
        self.refuses('did you mean "hdr"', "predict", "hrd", *ALLREDUCE)
        self.refuses("G is missing", "machine", "--loggp", "L=1,o=1,g=1")
        self.refuses("--datatype", "select", "hdr", "--format", "fca")

    def test_a_fault_in_json_names_its_line_and_field(self):
        start = '{"format": "collcast-machine", "version": 1,\n"levels": [\n{"name": "a", "alpha_beta": [{"fixed_us": 1}]},\n'
        for level, fault in [('{"name": "b", "alpha_beta": [\n{"fixd_us": 1\n}]}', "m.json:5: levels[1].alpha_beta[0].fixd_us: unknown field"),
                             ('{"name": "b",\n\n"cores": -1\n}', "m.json:6: levels[1].cores: -1 is below"),
                             ('{\n"cores": 1}', "m.json:4: levels[1].name: this field is required")]:
            self.refuses(fault, "predict", self.write("m.json", start + level + "]}"), *ALLREDUCE)


class Applications(CommandTest):
    def setUp(self):
        super().setUp()
        self.collcast("machine", "--alpha-beta", "alpha=10000,beta=0", "-o", "m.json")

    def test_amdahl_applies_to_the_network_time_alone(self):
        # Each call takes 3 steps of 10 µs, so 3 s of the 5 s are network and 2 s are waiting.
        profile = self.write("p.csv", PROFILE + "allreduce,8,8,1,5,100000\n")
        reply = self.collcast("whatif", "m.json", profile, "--total-s", 10, "--latency-scale", 0.5)
        self.assertAlmostEqual(reply["speedup"], 10 / 8.5)
        self.assertAlmostEqual(reply["collectives"][0]["waiting_us"], 2e6, 0)
        larger = self.collcast("whatif", "m.json", profile, "--total-s", 10, "--nodes", 64)
        self.assertAlmostEqual(larger["total_us"], 13e6, 0)

    def test_offload_is_credited_only_over_tuned_hosts(self):
        # On 32 ranks the default runs the linear algorithm for 128 bytes.
        profile = self.write("p.json", '{"total_s": 10, "collectives": [{"collective": "allreduce", "bytes": 128, "ranks": 32, "time_s": 5}]}')
        reply = self.collcast("whatif", "m.json", profile, "--in-network", "tofino")
        self.assertGreater(reply["speedup"], 1.9)
        self.assertTrue(1 < reply["speedup_over_tuned_host"] < 1.1)
        self.assertEqual(reply["break_even_nodes"], 3)

    def test_a_profile_may_have_comments_and_remarks(self):
        profile = self.write("p.json", '// Run 3\n[{"collective": "bcast", "bytes": 8, "ranks": 2, "time_s": 5, "call": 9}]')
        self.assertIn('did you mean "calls"', self.collcast("whatif", "m.json", profile)["warnings"][0])

    def test_bad_profiles(self):
        self.refuses("% of the run", "whatif", "m.json", self.write("p.csv", PROFILE + "allreduce,8,8,1,11,\n"), "--total-s", 10)
        self.refuses("p.csv:2: unknown collective", "whatif", "m.json", self.write("p.csv", PROFILE + "alreduce,8,8,1,1,\n"))
        self.assertIn("--total-s", " ".join(self.collcast("whatif", "m.json", self.write("p.csv", PROFILE + "bcast,8,8,1,1,\n"))["assumed"]))

    @needs_public_data
    def test_waiting_for_late_ranks_is_not_removed(self):
        reply = self.collcast("whatif", "hdr", PUBLIC / "formats/mpip/sweep3d_6ranks.mpiP", "--in-network", "sharp-v2", "--nodes", 6, "--ppn", 1, "--tune")
        waiting = sum(call["waiting_us"] for call in reply["collectives"])
        self.assertGreater(waiting, 100 * sum(call["network_us"] for call in reply["collectives"]))
        self.assertLess(reply["speedup"], 1.0001)


class Rules(CommandTest):
    def test_an_fca_rule_for_64_hits_allreduce_at_256_bytes(self):
        rules = "".join(f"[rule-{name}-1]\nmsg_size_min = 64\nmsg_size_max = 64\noffload_type = none\n" for name in ("bcast", "allreduce"))
        section = "# Benchmarking {}\n# #processes = 80\n#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n"
        log = "".join(section.format(name) + "".join(f"{size} 1000 {us} {us} {us}\n" for size, us in rows) for name, rows in
                      [("Allreduce", [(128, 4.35), (256, 24.49), (512, 6.42), (1024, 8.16)]), ("Bcast", [(32, 1.55), (64, 7.93), (128, 1.73)])])
        reply = self.collcast("audit", self.write("fca.ini", rules), self.write("imb.txt", log), status=1)
        found = [(each["line"], each["message"]) for each in reply["findings"] if each["kind"] == "anomaly"]
        self.assertEqual([line for line, _ in found], [5, 1])
        self.assertIn("allreduce of 256 bytes takes 24.49 µs, 4.5×", found[0][1])

    def test_names_and_paths_stay_text(self):
        self.collcast("machine", "hdr", "--name", "x\n$(touch hit) 3", "-o", "m.json")
        output = "it's $(touch hit)"
        activate = self.collcast("select", "m.json", "--format", "intel", "--ranks", 8, "-o", output)["activate"]
        shell = self.start([shutil.which("sh"), "-c", activate + '; echo "$I_MPI_ADJUST_ALLREDUCE"'], stdout=-1)
        self.assertRegex(shell.stdout.read(), r"^1:0-\d+;.*-2147483647$")
        self.assertFalse((self.work / "hit").exists())

    def test_advice_can_be_sourced(self):
        self.assertEqual(self.collcast("advise", "--nodes", 16, "--ppn", 192, "-o", "env.sh")["queue_pairs"], 552960)
        shell = self.start([shutil.which("sh"), "-c", '. ./env.sh; echo "$FI_PROVIDER $FI_UNIVERSE_SIZE"'], stdout=-1)
        self.assertEqual(shell.stdout.read(), "verbs;ofi_rxm 3072\n")


@needs_public_data
class PublicLogs(CommandTest):
    def test_every_sample_is_read(self):
        files = [path for path in (PUBLIC / "formats").glob("*/*") if "LICENSE" not in path.name and path.parent.name != "mpip"
                 and path.name != "sendrecv_archer2.txt"]
        for path in files + list((PUBLIC / "simgrid-calibration").rglob("*.csv")):
            with self.subTest(path.name):
                self.assertTrue(self.collcast("import", path)["measurements"])

    def test_raw_logs_equal_the_tidy_files(self):
        for raw, tidy, ranks in [("archer2-imb/raw/IMB_Allreduce_2nodes_CrayMPICH_202011092014.out", "archer2-imb", 256),
                                 ("abci-a100/raw/bcast_16ranks.mpi-cpu.txt", "abci-a100", 16)]:
            def rows(path, kind=None, count=ranks):
                return [(row["kind"], row["bytes"], row["time_us"]) for row in self.collcast("import", path, "--ranks", count)["measurements"]
                        if row["ranks"] == count and kind in (None, row["kind"])]
            found = rows(PUBLIC / raw)
            self.assertEqual(found, rows(PUBLIC / tidy / "collectives.csv", found[0][0]))
