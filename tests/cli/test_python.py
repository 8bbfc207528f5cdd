import json
import re
import signal
import subprocess
import sys
import threading
import time
import unittest

from support import BUILD, EXAMPLES, ROOT, CommandTest

if not list((BUILD / "python" / "collcast").glob("_core*")):
    raise unittest.SkipTest("the Python module was not built")
sys.path.insert(0, str(BUILD / "python"))
import collcast
import pandas

CALL = {"collective": "allreduce", "ranks": 64, "bytes": "1M"}
MATRIX = ROOT / "tests" / "fuzz" / "inputs" / "matrix" / "symmetric.mtx"
# Minutes of work, in pieces that each take a moment.
LONG_CALL = 'collcast.predict("hdr", collective="allreduce", ranks=range(100, 300), bytes="8:64M", reference=True)'


class Module(CommandTest):
    def test_each_function_returns_what_its_command_prints(self):
        timings = EXAMPLES / "pingpong.csv"
        for name, arguments, options in [("fit", [timings], {}), ("predict", ["hdr"], {**CALL, "against": "edr"}), ("validate", ["shared-memory", timings], {}),
                                         ("select", ["hdr"], {"format": "openmpi", "collective": "allreduce", "ranks": 4}),
                                         ("whatif", ["hdr", EXAMPLES / "profile.csv"], {"total_s": 1000, "bandwidth_scale": 2}),
                                         ("spmv", ["hdr", MATRIX], {"nodes": 2, "cores_per_node": 2}), ("diagnose", [timings], {}),
                                         ("algorithms", [], {}), ("presets", [], {})]:
            flags = [word for key, value in options.items() for word in ("--" + key.replace("_", "-"), value)]
            self.assertEqual(json.dumps(getattr(collcast, name)(*arguments, **options)), json.dumps(self.collcast(name, *arguments, *flags)), name)

    def test_a_notebooks_own_values_go_in_and_come_out(self):
        machine = collcast.fit(pandas.read_csv(EXAMPLES / "pingpong.csv"))["machine"]
        self.collcast("fit", EXAMPLES / "pingpong.csv", "-o", "machine.json")
        frame = pandas.DataFrame(collcast.predict(machine, collective="allreduce", ranks=pandas.Series([4, 8]), bytes=range(8, 32, 8), ppn=None)["predictions"])
        expected = self.collcast("predict", "machine.json", "--collective", "allreduce", "--ranks", "4,8", "--bytes", "8,16,24")["predictions"]
        self.assertEqual(list(frame.time_us), [row["time_us"] for row in expected])

    def test_many_requests_are_answered_as_each_alone(self):
        requests = [{"ranks": ranks, "bytes": 1 << ranks} for ranks in range(2, 20)]
        self.assertEqual(collcast.predict_many("edr", requests, collective="bcast"), [collcast.predict("edr", collective="bcast", **each) for each in requests])
        with self.assertRaisesRegex(ValueError, r"requests\[1\].ranks"):
            collcast.predict_many("edr", [{}, {"ranks": 0}], **CALL)

    def test_bad_input_raises_value_error_with_the_commands_message(self):
        with self.assertRaises(ValueError) as caught:
            collcast.predict("hdr", **CALL, algorithm="rnig")
        self.refuses(str(caught.exception), "predict", "hdr", "--collective", "allreduce", "--ranks", 64, "--bytes", "1M", "--algorithm", "rnig")
        for change in [{"rank": 4}, {"ranks": float("nan")}, {"ranks": object()}, {"command": "probe"}, {"ranks": 1 << 70}]:
            self.assertRaises(ValueError, collcast.predict, "hdr", **{**CALL, **change})
        self.assertRaisesRegex(ValueError, "missing.csv", collcast.fit, "missing.csv")
        self.assertRaisesRegex(ValueError, "measure", collcast.spmv, "hdr", MATRIX, nodes=1, cores_per_node=2, measure=True)

    def test_other_threads_run_during_a_call(self):
        worker = threading.Thread(target=collcast.predict, args=["hdr"], kwargs={**CALL, "ranks": 200, "reference": True})
        worker.start()
        turns = 0
        while worker.is_alive():
            turns += 1
            time.sleep(0.001)
        self.assertGreater(turns, 5)

    def test_an_interrupt_ends_the_work_and_the_module_goes_on(self):
        script = f"import collcast\ntry:\n  print(flush=True)\n  {LONG_CALL}\nexcept KeyboardInterrupt:\n  print(len(collcast.presets()['presets']))"
        child = self.start([sys.executable, "-c", script], stdout=subprocess.PIPE, env={"PYTHONPATH": str(BUILD / "python")},
                           preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        child.stdout.readline()
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        self.assertEqual(child.wait(30), 0)
        self.assertGreater(int(child.stdout.read()), 0)

    def test_the_manuals_examples(self):
        for page in ("python.md", "add-an-algorithm.md"):
            code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))
            output = subprocess.check_output([sys.executable, "-c", code], cwd=EXAMPLES, env={"PYTHONPATH": str(BUILD / "python")}, text=True)
            self.assertIn("ring", output)
