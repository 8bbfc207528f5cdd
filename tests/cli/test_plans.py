"""Plans: their file, and programs under them in real libraries."""

import itertools
import json
import os
import re
import subprocess

import jsonschema
from support import BUILD, PREFIXES, ROOT, CommandTest, mpirun, needs, needs_mpi

from mpis import MPICH_4, MPICH_5, OPEN_MPI_4, OPEN_MPI_5

LIBRARY = BUILD / "libcollcast-profiler.so"
SCHEMA = json.loads((ROOT / "data/schemas/plan.schema.json").read_text())
OTHER_FORMS = {"alltoallv": ["linear", "pairwise"], "allgatherv": ["ring", "bruck"], "iallreduce": ["ring", "rabenseifner", "recursive_doubling"],
               "ireduce": ["binomial"], "ibcast": ["binomial", "knomial", "basic_linear"]}
RING = {"collective": "allreduce", "algorithm": "ring"}


def on_nodes(names):
    """The words that put each rank on the node that its letter names."""
    return ["sh", "-c", f'export COLLCAST_NODE=$(echo {names} | cut -c $((${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}} + 1))); exec "$@"', "sh"]


class PlanTest(CommandTest):
    def plan(self, *rules, name="plan.json", **more):
        return self.write(name, json.dumps({"format": "collcast-plan", "version": 1, "rules": rules, **more}, indent=1))


class TheFile(PlanTest):
    def test_select_writes_one_that_fits_the_schema_and_that_whatif_reads(self):
        reply = self.collcast("select", "ethernet-10g", "--format", "plan", "--ranks", "12", "--ppn", "3", "--placement", "cyclic", "-o", "plan.json")
        plan = json.loads((self.work / "plan.json").read_text())
        jsonschema.validate(plan, SCHEMA)
        self.assertEqual(reply["environment"], {"LD_PRELOAD": str(LIBRARY.resolve()), "COLLCAST_PLAN": str(self.work / "plan.json")})
        self.assertEqual(reply["assumes"], "")
        self.assertLessEqual({"allreduce", "bcast", "alltoall", "ibcast"}, {rule["collective"] for rule in plan["rules"]})
        profile = "collective,bytes,ranks,ranks_per_node,placement,op,calls\nallreduce,1048576,{},3,cyclic,{},100\n"
        def speedup(ranks, op):
            return self.collcast("whatif", "ethernet-10g", self.write("p.csv", profile.format(ranks, op)), "--rules", "plan.json")["speedup"]
        self.assertGreater(speedup(12, "sum"), 1.3)
        self.assertEqual(speedup(12, "noncommutative"), 1)
        self.refuses("made for a job of 12 ranks", "whatif", "ethernet-10g", self.write("p.csv", profile.format(6, "sum")), "--rules", "plan.json")

    def test_a_fault_is_named_with_its_line_before_any_launch(self):
        for rule, cause in (({**RING, "algorithm": "rng"}, 'plan.json:7: algorithm: unknown allreduce algorithm "rng"'),
                            ({**RING, "from_byte": 8}, 'did you mean "from_bytes"'),
                            ({**RING, "from_bytes": 9, "to_bytes": 8}, "from_bytes is above to_bytes"),
                            ({**RING, "algorithm": "two_level::recursive_multiplying"}, "sums that differ"),
                            ({**RING, "algorithm": "multi_leader::circulant"}, "cannot be a phase"),
                            ({**RING, "algorithm": "sharp"}, "needs reducing switches"),
                            ({"collective": "alltoallv", "algorithm": "linear", "to_bytes": 8}, "for every size"),
                            ({"collective": "ibcast", "algorithm": "chain"}, "unknown ibcast algorithm")):
            self.refuses(cause, "run", self.plan(rule), "--launcher", "touch", "--", "launched")
        self.refuses("cut short", "run", self.write("plan.json", self.plan(RING).read_text()[:-9]), "--launcher", "touch", "--", "launched")
        self.refuses("has version 2", "run", self.plan(RING, version=2), "--launcher", "touch", "--", "launched")
        self.assertFalse((self.work / "launched").exists())


@needs_mpi
class LegalPrograms(PlanTest):
    def forced_plans(self):
        """Together they name each algorithm that a plan may, with and without segments."""
        choices = {collective: [{"algorithm": name} for name in names] for collective, names in OTHER_FORMS.items()}
        refused = ("default", "two_proc", "innetwork", "recursive_multiplying", "allgather_reduce")
        for each in self.collcast("algorithms")["algorithms"]:
            if each["collective"] != "pingpong" and not each["name"].startswith(refused):
                choices.setdefault(each["collective"], []).append({"algorithm": each["name"]})
        choices["alltoall"] += [{"algorithm": f"{name}:pairwise", "fanout": 2} for name in ("node_aware", "hierarchical", "multi_leader")]
        choices["allreduce"] += [{"algorithm": "two_level::circulant"}]
        for turn in range(max(map(len, choices.values()))):
            options = {"segment_bytes": 1000, "fanout": 2} if turn % 2 == 0 else {}
            yield [{"collective": collective, **options, **each[turn]} for collective, each in choices.items() if turn < len(each)]

    def few_plans(self):
        """With no plan at all, MPICH's Reduce_scatter is wrong for an operation that does not commute, on a datatype with gaps,
        and its Gather and Scatter between two groups fail on mixed datatypes."""
        return [[rule for rule in rules if rule["collective"] not in ("reduce_scatter", "gather", "scatter")] for rules in self.forced_plans()][:3]

    def assert_right(self, mpi, nodes, plans, **environment):
        mpi.compile(PREFIXES, ROOT / "tests/mpi/legal_programs.c", self.work / "legal", ["-O2"])
        for rules in plans:
            words = [*on_nodes(nodes), "./legal", ",".join(rule["collective"] for rule in rules), "all", 5001, 30]
            done = self.run_collcast("run", self.plan(*rules), "--report", "--launcher", f"{mpi.launcher} -n {len(nodes)}", "--", *words,
                                     env={**mpi.environment(PREFIXES), **environment}, stdin=subprocess.DEVNULL)
            self.assertRegex(done.stdout, r"\d+ calls were right", rules)
            for rule in rules:
                if "try" not in rule and (mpi.library.startswith("openmpi") or rule["collective"] != "ibcast"):
                    self.assertRegex(done.stderr, rf"(?m)^{rule['collective']} on .* (served by|steered to the library's) {rule['algorithm']}")

    def test_each_algorithm_on_nodes_of_uneven_sizes_in_no_order(self):
        self.assert_right(OPEN_MPI_4, "abcbdb", self.forced_plans())

    def test_each_algorithm_on_even_nodes_where_order_can_be_kept(self):
        self.assert_right(OPEN_MPI_4, "aabb", self.forced_plans())

    def test_algorithms_that_take_turns(self):
        plans = list(self.forced_plans())[:3]
        rules = [{"collective": rule["collective"], "try": [{"algorithm": "default"}] + [{key: each[key] for key in each if key != "collective"}
                  for each in itertools.chain(*plans) if each["collective"] == rule["collective"]]} for rule in plans[0] if rule["collective"][0] != "i"]
        self.assert_right(OPEN_MPI_4, "ababa", [rules])

    @needs(OPEN_MPI_5)
    def test_under_open_mpi_5(self):
        self.assert_right(OPEN_MPI_5, "ababc", list(self.forced_plans())[:3])

    @needs(MPICH_4)
    def test_under_mpich_4(self):
        self.assert_right(MPICH_4, "abab", self.few_plans(), MPIR_CVAR_REDUCE_DEVICE_COLLECTIVE="0")

    @needs(MPICH_5)
    def test_under_mpich_5(self):
        self.assert_right(MPICH_5, "abab", self.few_plans())


@needs_mpi
class AJob(PlanTest):
    def setUp(self):
        super().setUp()
        subprocess.run(["mpicc", "-pthread", ROOT / "tests/mpi/under_a_plan.c", "-o", self.work / "job"], check=True)

    def launch(self, *parts, status=0):
        """Each part is some ranks and their variables, as a job script would set them."""
        words = [f"-np {ranks} env {variables} ./job {job}" for ranks, variables, job in parts]
        done = subprocess.run(mpirun(1).replace("-np 1 ", "") + " " + " : ".join(words), shell=True, cwd=self.work, capture_output=True, text=True, timeout=60, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def assert_refused(self, cause, *parts):
        done = self.launch(*parts, status=2)
        self.assertEqual(done.stdout, "")
        [message] = re.findall("collcast: .*", done.stderr)
        self.assertIn(cause, message)

    def served(self, job, *rules):
        reply = json.loads(self.run_collcast("run", self.plan(*rules), "--launcher", mpirun(4), "--json", "--", "./job", job).stdout)
        return {(call["collective"], call["passed_on"] or call["algorithm"]) for call in reply["calls"]}

    def test_two_variables_switch_it_on(self):
        done = self.launch((4, f"LD_PRELOAD={LIBRARY} COLLCAST_PLAN={self.plan(RING)} COLLCAST_REPORT=1", "wildcards"))
        self.assertEqual(done.stdout, "right\n")
        self.assertIn("allreduce on 4 ranks, 4 to a node, 8000 B: 1 call served by ring", done.stderr)

    def test_a_plan_that_some_rank_cannot_use_ends_the_job_with_one_message(self):
        good = (2, f"LD_PRELOAD={LIBRARY} COLLCAST_PLAN={self.plan(RING)} COLLCAST_WAIT=1", "wildcards")
        for plan, cause in (("gone.json", "rank 2 on"), ("gone.json", "No such file"), (self.write("cut.json", '{"format": "coll'), "cut.json:1: the file is cut short"),
                            (self.plan(name="other.json"), "differs from the plan of rank 0")):
            self.assert_refused(cause, good, (2, f"LD_PRELOAD={LIBRARY} COLLCAST_PLAN={plan}", "wildcards"))
        for parts in ([good, (2, "", "wildcards")], [(1, "", "wildcards"), good]):
            self.assert_refused("not every rank has taken up the plan after 1 s", *parts)
        self.plan(RING, job={"from_ranks": 6, "to_ranks": 6})
        self.assert_refused("made for a job of 6 ranks, and this job has 2", good)

    def test_errors_reach_the_programs_handler(self):
        self.assertIn(("bcast", "basic_linear"), self.served("errors", RING, {"collective": "bcast", "algorithm": "basic_linear"}))

    def test_threads_work_on_several_communicators_at_once_and_nothing_is_steered(self):
        ways = self.served("threads", RING, {"collective": "iallreduce", "algorithm": "ring"})
        self.assertIn(("allreduce", "ring"), ways)
        self.assertIn("MPI_THREAD_MULTIPLE", dict(ways)["iallreduce"])

    def test_a_read_only_buffer_many_communicators_and_a_call_inside_finalize(self):
        self.assertLessEqual({("allreduce", "ring"), ("bcast", "scatter_allgather_ring")},
                             self.served("corners", RING, {"collective": "bcast", "algorithm": "scatter_allgather_ring"}))

    def test_a_gpu_runtime_on_one_rank_makes_all_pass_on(self):
        subprocess.run(["gcc", "-shared", "-x", "c", "/dev/null", "-o", self.work / "libcuda.so.1"], check=True)
        variables = f"COLLCAST_PLAN={self.plan(RING)} COLLCAST_REPORT=1 LD_PRELOAD={LIBRARY}"
        done = self.launch((3, variables, "wildcards"), (1, f"{variables}:{self.work}/libcuda.so.1", "wildcards"))
        self.assertEqual(done.stdout, "right\n")
        self.assertIn("passed on: a rank has a GPU runtime", done.stderr)

    def test_input_output_and_status_pass_through(self):
        done = self.run_collcast("run", self.plan(RING), "--launcher", "env", "--", "sh", "-c", "cat; exit 7", input="deck\n", status=7)
        self.assertEqual(done.stdout, "deck\n")

    def test_fortran_is_served(self):
        subprocess.run(["mpif90", "-DF08", ROOT / "tests/mpi/profiled/calls.F90", "-o", self.work / "job"], check=True, cwd=self.work)
        self.assertIn(("allreduce", "ring"), self.served("", RING))

    @needs(OPEN_MPI_5)
    def test_python_is_served(self):
        script = "from mpi4py import MPI; import array; a = array.array('d', [1] * 99); MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, a); assert set(a) == {3}"
        done = self.run_collcast("run", self.plan(RING), "--report", "--launcher", f"{OPEN_MPI_5.launcher} -n 3", "--", "python", "-c", script, env=OPEN_MPI_5.environment(PREFIXES))
        self.assertIn("1 call served by ring", done.stderr)

    def test_one_run_of_tune_gives_a_plan_that_is_not_called_proved(self):
        done = self.run_collcast("tune", "--launcher", mpirun(4), "--runs", 1, "--budget", 30, "-o", "plan.json", "--json", "--", "sh", "-c",
                                 '[ $OMPI_COMM_WORLD_RANK != 0 ] || echo >> runs; exec ./job repeats', env={**os.environ, "OMPI_MCA_coll_tuned_use_dynamic_rules": "1",
                                 "OMPI_MCA_coll_tuned_bcast_algorithm": "3", "OMPI_MCA_coll_tuned_bcast_algorithm_segmentsize": "16"})
        reply = json.loads(done.stdout)
        self.assertEqual((self.work / "runs").read_text(), "\n")
        self.assertEqual((reply["proved"], reply["measured_gain"], reply["application"]["speedup"]), (False, None, None))
        [rule] = [rule for rule in reply["rules"] if rule["collective"] == "bcast"]
        self.assertTrue(rule["from_bytes"] <= 80000 <= rule["to_bytes"] and rule["gain"] > 2 and rule["evidence"] == "tried in the program", rule)
        jsonschema.validate(json.loads((self.work / "plan.json").read_text()), SCHEMA)
        self.assertEqual(self.run_collcast("run", "plan.json", "--launcher", mpirun(4), "--", "./job", "repeats").stdout, "right\n")
