import http.client
import json
import re
import select
import subprocess
import sys
import threading
import time

import jsonschema
from serving import ServerTest
from support import BUILD, EXAMPLES, ROOT, CommandTest

PREDICT = {"machine": "hdr", "collective": "allreduce", "ranks": 64, "ppn": 4, "bytes": "1MiB"}
PROFILE = {"text": "collective,bytes,ranks,time_s\nallreduce,8,16,1\n"}
TIMINGS = [{"name": "pingpong.csv", "text": (EXAMPLES / "pingpong.csv").read_text()}]
MATRIX = {"text": (ROOT / "tests/fuzz/inputs/matrix/symmetric.mtx").read_text()}
REQUESTS = {"predict": {**PREDICT, "explain": True, "against": "edr"}, "sweep": {**PREDICT, "ranks": [4, 64], "bytes": [8, "4K", 1 << 22]},
            "diagnose": {"files": TIMINGS, "machine": "ours"},
            "validate": {"machine": "ours", "files": TIMINGS}, "spmv": {"machine": "hdr", "matrix": MATRIX, "nodes": 2, "cores_per_node": 2},
            "algorithms": {}, "presets": {},
            "select": {"machine": "ours", "format": "openmpi", "ranks": [4, 6]}, "report": {"machine": "ours", "ranks": 4},
            "fit": {"files": TIMINGS},
            "whatif": {"machine": "edr", "profile": PROFILE, "total_s": 4, "in_network": "sharp-v1"}}


class Lines(CommandTest):
    def ask(self, *lines):
        text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
        return [json.loads(line) for line in self.run_collcast("api", input=text).stdout.splitlines()]

    def test_the_reply_is_that_of_the_command_line(self):
        expected = self.collcast("predict", "hdr", "--collective", "allreduce", "--ranks", 64, "--ppn", 4, "--bytes", "1MiB")
        inline = {**PREDICT, "machine": self.collcast("machine", "hdr")}
        single, batch = self.ask(PREDICT, "", [{**PREDICT, "id": 7}, inline])
        self.assertEqual([single, *batch], [{**expected, "version": 1}, {**expected, "version": 1, "id": 7}, {**expected, "version": 1}])
        jsonschema.validate(PREDICT, json.loads(self.run_collcast("api", "--schema").stdout))

    def test_any_id_comes_back_as_it_was(self):
        sent = [1.0, 1e300, -2.5e-9, 0.1 + 0.2, 2 ** 63, -7, 'é\\"\n', "", None, True, {}, [], {"a": [[], {"b": False}]}]
        self.assertEqual(repr(self.ask({"command": "presets", "id": sent})[0]["id"]), repr(sent))

    def test_a_reply_does_not_wait_for_the_next_line(self):
        api = self.start([BUILD / "collcast", "api"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        print(json.dumps(PREDICT) + "\n{", end="", file=api.stdin, flush=True)
        self.assertIn("predictions", json.loads(api.stdout.readline()))

    def test_the_report_has_the_numbers_of_predict(self):
        call = {**PREDICT, "ranks": 22, "ppn": 4, "against": "edr"}
        report, single, swept = self.ask({**call, "command": "report"}, call, {**call, "ranks": [8, 22], "bytes": [8, "32K", "2M"]})
        self.assertEqual(report["predictions"], [{key: row[key] for key in report["predictions"][0]} for row in single["predictions"]])
        self.assertIn(single["comparisons"][0], report["comparisons"])
        self.assertEqual([report["timeline"][key] for key in ("ranks", "time_us")], [22, single["predictions"][0]["time_us"]])
        winners = {(cell["ranks"], cell["bytes"]): (cell["algorithm"], cell["time_us"]) for cell in report["winners"]}
        for best in swept["comparisons"]:
            self.assertEqual(winners[best["ranks"], best["bytes"]], (best["algorithm"], best["time_us"]))

    def test_the_report_shows_the_layout_asked_for_with_its_timings(self):
        rows = "".join(f"bcast,binomial,{ranks},{ppn},{size},{size + ranks}\n" for ranks, ppn in [(4, 1), (8, 2), (16, 4)] for size in (8, 64))
        request = {"command": "report", "machine": "hdr", "library_only": True, "files": [{"text": "collective,algorithm,ranks,ranks_per_node,bytes,time_us\n" + rows}]}
        replies = self.ask(request, {**request, "ppn": 2}, {**request, "ranks": 8})
        self.assertEqual([(reply["ranks"], reply["ppn"], [row["time_us"] for row in reply["measured"]]) for reply in replies],
                         [(16, 4, [24, 80]), (8, 2, [16, 72]), (8, 2, [16, 72])])

    def test_a_bad_line_is_answered_and_ends_nothing(self):
        faults = [{"ranks": -1}, {"ranks": 1 << 24}, {"bytes": "lots"}, {"algorithm": "rnig"}, {"machine": "none"}, {"rank": 4}, {"collective": None},
                  {"version": 2}, {"command": "probe"}]
        replies = self.ask("{", "[" * 1000, "7", " " * (5 << 20), [{}] * 1001, *({**PREDICT, **fault} for fault in faults), PREDICT)
        self.assertEqual([reply["error"]["field"] for reply in replies[:-1]], [None] * 5 + [next(iter(fault)) for fault in faults])
        self.assertIn("predictions", replies[-1])


class Http(ServerTest):
    def test_replies_follow_the_openapi_document(self):
        paths = self.call("/v1/openapi.json")[1]["paths"]
        self.assertEqual(set(paths), {f"/v1/{name}" for name in [*REQUESTS, "batch", "health"]})
        for name, request in [*REQUESTS.items(), ("batch", [PREDICT]), ("health", None), ("presets", None), ("predict", {})]:
            status, reply = self.call(f"/v1/{name}", request)
            operation = paths[f"/v1/{name}"]["get" if request is None else "post"]
            self.assertEqual(status, 400 if (name, request) == ("predict", {}) else 200, reply)
            jsonschema.validate(reply, operation["responses"]["200" if status == 200 else "default"]["content"]["application/json"]["schema"])
            if request:
                jsonschema.validate(request, operation["requestBody"]["content"]["application/json"]["schema"])

    def test_no_request_names_a_path(self):
        path = str(self.work / "ours.json")
        for route, request, field in [("predict", {**PREDICT, "machine": path}, "machine"), ("fit", {"files": [path]}, "files[0]"),
                                      ("fit", {**REQUESTS["fit"], "base": path}, "base"), ("whatif", {"machine": "hdr", "profile": path}, "profile"),
                                      ("select", {"machine": "hdr", "format": "mpich", "mpich_tree": path}, "mpich_tree"),
                                      ("predict", {**PREDICT, "against": path}, "against"), ("predict", {**PREDICT, "steps": path}, "steps"),
                                      ("spmv", {**REQUESTS["spmv"], "matrix": path}, "matrix"), ("spmv", {**REQUESTS["spmv"], "measure": True}, "measure"),
                                      ("select", {"machine": "hdr", "output": path}, "output")]:
            self.assertEqual(self.call(f"/v1/{route}", request)[1]["error"]["field"], field)
        self.assertEqual(self.call("/v1/probe", {})[0], 404)
        self.assertEqual(self.call("/v1/predict", " " * (5 << 20))[0], 413)
        self.refuses("in use", "serve", "--port", self.port)

    def test_a_slow_request_holds_up_no_other(self):
        slow = http.client.HTTPConnection("127.0.0.1", self.port)
        self.addCleanup(slow.close)
        slow.request("POST", "/v1/batch", json.dumps([{**PREDICT, "ranks": 250, "reference": True}] * 1000))
        for machine in ("hdr", "edr", "ours") * 5:
            self.assertEqual(self.call("/v1/predict", {**PREDICT, "machine": machine})[0], 200)
        self.assertEqual(select.select([slow.sock], [], [], 0)[0], [])

    def test_sigterm_lets_a_short_request_finish(self):
        outcome = []
        client = threading.Thread(target=lambda: outcome.append(self.call("/v1/batch", [{**PREDICT, "ranks": 60}] * 20)))
        client.start()
        time.sleep(0.2)
        self.server.terminate()
        client.join()
        self.assertEqual((outcome[0][0], len(outcome[0][1]), self.server.wait(30)), (200, 20, 0))

    def test_the_python_client_of_the_manual(self):
        code = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text(), re.S)[1]
        output = subprocess.check_output([sys.executable, "-c", code.replace("8080", str(self.port))], text=True)
        self.assertRegex(output, r"ring +[\d.]+ µs")
