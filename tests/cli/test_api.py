import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time

import jsonschema
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.ui import Select, WebDriverWait
from support import BUILD, EXAMPLES, ROOT, CommandTest

PREDICT = {"machine": "hdr", "collective": "allreduce", "ranks": 64, "ppn": 4, "bytes": "1MiB"}
PROFILE = {"text": "collective,bytes,ranks,time_s\nallreduce,8,16,1\n"}
REQUESTS = {"predict": {**PREDICT, "explain": True}, "sweep": {**PREDICT, "bytes": [8, "4K", 1 << 22]}, "algorithms": {}, "presets": {},
            "select": {"machine": "ours", "format": "openmpi", "ranks": [4, 6]}, "report": {"machine": "ours", "ranks": 4},
            "fit": {"files": [{"name": "pingpong.csv", "text": (EXAMPLES / "pingpong.csv").read_text()}]},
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

    def test_a_bad_line_is_answered_and_ends_nothing(self):
        faults = [{"ranks": -1}, {"ranks": 1 << 24}, {"bytes": "lots"}, {"algorithm": "rnig"}, {"machine": "none"}, {"rank": 4}, {"collective": None},
                  {"version": 2}, {"command": "probe"}]
        replies = self.ask("{", "[" * 1000, "7", " " * (5 << 20), [{}] * 1001, *({**PREDICT, **fault} for fault in faults), PREDICT)
        self.assertEqual([reply["error"]["field"] for reply in replies[:-1]], [None] * 5 + [next(iter(fault)) for fault in faults])
        self.assertIn("predictions", replies[-1])


class ServerTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.collcast("fit", EXAMPLES / "pingpong.csv", "--name", "</script><img src=x onerror=alert(1)>/*DATA*/", "-o", "ours.json")
        self.server = self.start([BUILD / "collcast", "serve", "--port", "0", "--machine", "ours.json"], stderr=subprocess.PIPE)
        self.port = int(re.fullmatch(r"listening on http://127\.0\.0\.1:(\d+)\n", self.server.stderr.readline())[1])

    def call(self, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=100)
        connection.request("GET" if body is None else "POST", path, body if body is None or isinstance(body, str) else json.dumps(body))
        response = connection.getresponse()
        reply = json.load(response)
        connection.close()
        return response.status, reply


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
                                      ("select", {"machine": "hdr", "output": path}, "output")]:
            self.assertEqual(self.call(f"/v1/{route}", request)[1]["error"]["field"], field)
        self.assertEqual(self.call("/v1/probe", {})[0], 404)
        self.assertEqual(self.call("/v1/predict", " " * (5 << 20))[0], 413)
        self.refuses("in use", "serve", "--port", self.port)

    def test_sigterm_lets_a_running_request_finish(self):
        outcome = []
        client = threading.Thread(target=lambda: outcome.append(self.call("/v1/batch", [{**PREDICT, "ranks": 60}] * 100)))
        client.start()
        time.sleep(0.2)
        self.server.terminate()
        client.join()
        self.assertEqual((outcome[0][0], len(outcome[0][1]), self.server.wait(30)), (200, 100, 0))

    def test_the_python_client_of_the_manual(self):
        code = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text(), re.S)[1]
        output = subprocess.check_output([sys.executable, "-c", code.replace("8080", str(self.port))], text=True)
        self.assertRegex(output, r"ring +[\d.]+ µs")


class Browser(ServerTest):
    def setUp(self):
        super().setUp()
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync",
                     "window-size=1300,1600", *(["no-sandbox"] if os.geteuid() == 0 else [])]:
            options.add_argument(f"--{flag}")
        self.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.addCleanup(self.browser.quit)

    def wait_for(self, text):
        WebDriverWait(self.browser, 30).until(lambda browser: text in browser.find_element("tag name", "body").text)

    def test_the_report_works_offline_and_names_stay_text(self):
        self.run_collcast("report", "ours.json", EXAMPLES / "two-cores.json", "--in-network", "sharp-v2", "--ranks", 8, "-o", "report.html")
        self.browser.get((self.work / "report.html").as_uri())
        self.wait_for("collcast: </script><img src=x onerror=alert(1)>/*DATA*/")
        charts = self.browser.find_elements("tag name", "canvas")
        self.assertEqual(len(charts), 6)
        webdriver.ActionChains(self.browser).move_to_element(charts[0]).perform()
        WebDriverWait(self.browser, 30).until(lambda browser: browser.execute_script("return Object.values(Chart.instances)[0].tooltip.opacity"))
        self.assertIn("90%", self.browser.execute_script("return Object.values(Chart.instances)[0].tooltip.body[0].lines[0]"))
        self.assertEqual(self.browser.execute_script("return performance.getEntriesByType('resource')"), [])
        self.assertEqual(self.browser.get_log("browser"), [])

    def test_the_served_page_follows_its_controls(self):
        self.browser.get(f"http://127.0.0.1:{self.port}/")
        self.wait_for("allreduce on 16 ranks")
        Select(self.browser.find_element("name", "collective")).select_by_visible_text("bcast")
        self.browser.find_element("name", "ranks").send_keys("0\t")
        self.wait_for("ranks, 1 per node")
        self.wait_for("bcast on")
        self.browser.find_element("name", "bytes").send_keys("x\t")
        self.wait_for("is not a size")
