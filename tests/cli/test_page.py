"""The report, as a file and as served, in a real browser."""

import csv
import os
import shutil
import signal
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait
from serving import ServerTest
from support import EXAMPLES, mpirun, needs_mpi, wait_until

# From 4 KiB to 16 KiB this takes ten times as long as the sizes on either side suggest.
SLOW_LOG = "# OSU MPI Allreduce Latency Test v7.4\n# Size       Avg Latency(us)\n" + "".join(
    f"{1 << power} {(10 + 2 ** power / 2000) * (10 if 12 <= power <= 14 else 1):.2f}\n" for power in range(2, 21))
DROP = """const files = new DataTransfer(); files.items.add(new File([arguments[0]], arguments[1] ?? 'run.txt'));
          document.body.dispatchEvent(new DragEvent('drop', {dataTransfer: files, bubbles: true}))"""


class Page(ServerTest):
    @classmethod
    def setUpClass(cls):
        cls.downloads = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync",
                     "window-size=1300,1600", *(["no-sandbox"] if os.geteuid() == 0 else [])]:
            options.add_argument(f"--{flag}")
        cls.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        cls.addClassCleanup(cls.browser.quit)
        cls.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(cls.downloads)})

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def wait_for(self, text, within="body"):
        WebDriverWait(self.browser, 90, 0.1).until(lambda _: text in self.find(within).text)

    def visit(self, query, heading):
        self.browser.get(f"http://127.0.0.1:{self.port}/?{query}")
        self.wait_for(heading)

    def type_in(self, name, text, form="#controls"):
        self.find(f"{form} [name={name}]").send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.TAB)

    def save(self, label):
        """Presses a button by keyboard, and gives the file that it saves."""
        self.find(f'button[aria-label^="{label}"]').send_keys(Keys.ENTER)
        wait_until(lambda: [path for path in self.downloads.glob("[!.]*") if path.suffix != ".crdownload" and path.stat().st_size])
        return Path(shutil.move(next(self.downloads.glob("[!.]*")), self.work))

    def colours(self):
        return self.browser.execute_script("return Object.fromEntries([...document.querySelectorAll('.swatch')].map((s) => [s.nextSibling.data, s.style.background]))")

    def is_stale(self):
        return "stale" in self.find("#views").get_attribute("class")

    def test_the_file_answers_offline_and_can_be_taken_away(self):
        self.collcast("fit", EXAMPLES / "two-cores.json", "--name", "</script><img src=x onerror=alert(1)>/*DATA*/", "-o", "fitted.json")
        call = ["fitted.json", "--collective", "allreduce", "--ranks", 8, "--ppn", 2, "--bytes", "64KiB", "--in-network", "sharp-v2", "--against", "hdr"]
        self.run_collcast("report", *call, "-o", "report.html")
        expected = self.collcast("predict", *call)
        self.browser.get_log("browser")
        self.browser.get((self.work / "report.html").as_uri())
        for text in ["collcast: </script><img src=x onerror=alert(1)>/*DATA*/", f"The fastest is {expected['predictions'][0]['algorithm']}",
                     "Assumed, and not measured: ", "measured against forecast", "the time of hdr", "Host against in-network", *expected["warnings"]]:
            self.assertIn(text, self.find("body").text)

        with self.save("Save CSV: allreduce of 64 KiB").open() as table:
            self.assertEqual([(row["algorithm"], float(row["time_us"])) for row in csv.DictReader(table)],
                             [(row["algorithm"], row["time_us"]) for row in expected["predictions"]])
        self.assertTrue(self.save("Save PNG").read_bytes().startswith(b"\x89PNG"))
        self.assertIn("32 ranks", "".join(ElementTree.parse(self.save("Save SVG")).getroot().itertext()))
        self.collcast("audit", self.save("Save rules"))
        self.assertEqual(self.browser.execute_script("return toCsv([{name: '=1+1', error: -1}])"), 'name,error\n"\'=1+1",-1\n')
        self.assertEqual(self.browser.execute_script("return performance.getEntriesByType('resource')"), [])
        self.assertEqual(self.browser.get_log("browser"), [])

        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False})
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        wait_until(lambda: self.browser.execute_script("return document.documentElement.scrollWidth") <= 375, 20)

    def test_the_address_holds_the_view_and_colours_stay(self):
        self.visit("collective=gather&ranks=8&library_only=true", "gather of 64 KiB on 8 ranks")
        before = self.colours()
        Select(self.find("[name=collective]")).select_by_visible_text("scatter")
        self.wait_for("scatter of 64 KiB on 8 ranks")
        after = self.colours()
        self.assertEqual(after["binomial"], before["binomial"])
        self.assertEqual(len(set(after.values())), len(after))
        self.type_in("ranks", "1500")
        self.wait_for("scatter of 64 KiB on 1500 ranks")
        self.browser.refresh()
        self.wait_for("scatter of 64 KiB on 1500 ranks")
        self.assertEqual(self.find(".map tbody tr:last-child th").text, "1500")
        self.browser.back()
        self.wait_for("scatter of 64 KiB on 8 ranks")
        self.assertIn("ours", self.find("[name=machine]").get_attribute("value"))
        self.collcast("audit", self.save("Save rules"))

    def slow_sizes_drawn(self):
        return self.browser.execute_script("""return Object.values(Chart.instances).flatMap((chart) => chart.data.datasets)
                                                .filter((set) => set.label === 'slow').flatMap((set) => set.data.map((dot) => dot.x))""")

    def test_a_log_gets_the_verdicts_of_diagnose(self):
        def slow_sizes(*flags):
            return [row["bytes"] for row in self.collcast("diagnose", "run.txt", *flags, status=1)["verdicts"] if row["verdict"] == "slow"]

        self.write("run.txt", SLOW_LOG)
        self.visit("collective=barrier&ranks=2", "barrier on 2 ranks")
        self.browser.execute_script(DROP, SLOW_LOG)
        self.wait_for("timings are slow", "#verdicts")
        self.assertEqual(self.slow_sizes_drawn(), slow_sizes())
        self.assertIn(8192, slow_sizes())
        self.type_in("files", "not a log", "#log")
        self.find("#log > button").send_keys(Keys.ENTER)
        self.wait_for("Mend the marked field.", "#log-status")
        self.assertEqual(self.find("#verdicts").text, "")

        self.run_collcast("report", "hdr", "run.txt", "--ranks", 4, "--library-only", "-o", "report.html")
        self.browser.get((self.work / "report.html").as_uri())
        self.assertEqual(self.slow_sizes_drawn(), slow_sizes("--machine", "hdr", "--ranks", 4))

    def test_the_whole_job_from_logs(self):
        self.visit("ranks=4", "allreduce of 64 KiB on 4 ranks")
        before, after = EXAMPLES / "testbed-before.txt", EXAMPLES / "testbed-after.txt"
        self.browser.execute_script(DROP, before.read_text(), "before.txt")
        self.wait_for("No row", "#verdicts")
        self.browser.execute_script(DROP, after.read_text(), "after.txt")
        self.wait_for("The other run is before.txt", "#verdicts")
        expected = self.collcast("diagnose", after, "--against", before, status=1)
        self.assertEqual(self.slow_sizes_drawn(), [row["bytes"] for row in expected["verdicts"] if row["verdict"] == "slow"])

        self.find("#log-fit").click()
        self.wait_for("collcast: fitted")
        machine = self.save("Save machine")
        self.collcast("fit", after, "-o", "own.json")
        with self.save("Save CSV: allreduce of 64 KiB").open() as table:
            times = [float(row["time_us"]) for row in csv.DictReader(table)]
        for source in (machine, "own.json"):
            self.assertEqual(times, [row["time_us"] for row in self.collcast("predict", source, "--collective", "allreduce", "--ranks", 4, "--bytes", "64K")["predictions"]])
        self.collcast("audit", self.save("Save rules"))
        self.assertRegex(self.find("#views").text, r"timings that the fit did not see, the median error is (?!0\.0%).*second fit")

    def test_no_verdict_outlives_its_log_or_view(self):
        self.visit("collective=barrier&ranks=2", "barrier on 2 ranks")
        self.type_in("ranks", "1,024")
        self.wait_for("barrier on 1024 ranks")
        for leave, message in [(lambda: self.browser.execute_script(DROP, "", "empty.txt"), "the file is empty"), (self.browser.back, "another view")]:
            self.browser.execute_script(DROP, SLOW_LOG)
            self.wait_for("timings are slow", "#verdicts")
            leave()
            self.wait_for(message, "#log-status")
            self.assertEqual(self.find("#verdicts").text, "")
        self.find("#log-clear").click()
        self.browser.execute_script(DROP, SLOW_LOG.partition("\n")[2])
        self.wait_for("name its collective", "#log")
        Select(self.find("#log [name=collective]")).select_by_visible_text("allreduce")
        self.wait_for("timings are slow", "#verdicts")
        self.type_in("ranks", Keys.DELETE)
        self.browser.refresh()
        self.wait_for("Mend the marked field")
        self.assertEqual(self.find("[name=ranks][aria-invalid]").get_attribute("value"), "")

    def points_drawn(self, title, label):
        return self.browser.execute_script("""return Object.values(Chart.instances).filter((chart) => chart.canvas.ariaLabel.includes(arguments[0]))
            .flatMap((chart) => chart.data.datasets).filter((set) => set.label === arguments[1]).flatMap((set) => set.data.map((dot) => dot.x))""", title, label)

    def test_switches_large_calls_and_a_changed_copy(self):
        self.visit("machine=h100&ranks=64&ppn=8&bytes=1GiB&in_network=sharp-v3&algorithm=ring", "At 1 GiB the switches are")
        self.assertGreaterEqual(max(self.points_drawn("by size", "default")), 1 << 30)
        whole = self.collcast("report", "h100", "--ranks", 64, "--ppn", 8, "--bytes", "1G", "--algorithm", "ring")["timeline"]
        self.assertAlmostEqual(max(self.points_drawn("Timeline", "critical path")) / whole["simulated_us"], 1, delta=0.01)
        short = self.collcast("report", "hdr", "--ranks", 64, "--bytes", 512, "--algorithm", "ring")["timeline"]
        self.assertGreater(len({span["to"] for span in short["spans"] if span["critical"]}), 60)
        rules = self.collcast("select", "h100", "--in-network", "sharp-v3", "--format", "nccl", "--collective", "allreduce", "--ranks", 64, "--ppn", 8)
        self.assertEqual(self.save("Save rules").read_text(), rules["table"])
        self.wait_for(rules["warnings"][0])
        self.visit("machine=h100&collective=alltoall&ranks=16&ppn=8&in_network=sharp-v3", "No algorithm for alltoall uses them")

        self.collcast("machine", "hdr", "--nics", 2, "-o", "copy.json")
        self.run_collcast("report", "hdr", "--against", "copy.json", "--ranks", 4, "-o", "report.html")
        self.browser.get((self.work / "report.html").as_uri())
        self.assertRegex(self.find("body").text, r"node\.nics \S+ 2")

    @needs_mpi
    def test_a_trace_is_replayed_as_by_whatif(self):
        self.assertEqual(self.start(["mpicc", EXAMPLES / "solver.c", "-o", "solver"]).wait(), 0)
        self.run_collcast("profile", "--launcher", mpirun(2), "-o", "profile.csv", "--trace", "run.trace", "--", "./solver")
        self.visit("machine=h100&collective=bcast&ranks=2", "bcast of")
        self.find("#replay summary").click()
        self.type_in("nics", "2", "#run")
        self.find("#run-file").send_keys(str(EXAMPLES / "step.json"))
        self.wait_for(f"A step takes {self.collcast('whatif', 'h100', EXAMPLES / 'step.json', '--nics', 2)['run_us'] / 1e3:.0f} ms", "#run-views")
        Select(self.find("[name=machine]")).select_by_visible_text("hdr")
        self.find("#run-file").send_keys(str(self.work / "run.trace"))
        self.wait_for("The critical path", "#run-views")
        path = self.collcast("whatif", "hdr", "run.trace", "--nics", 2)["critical_path"]
        self.assertEqual(self.points_drawn("The critical path", "computing"), [0, path["computing_us"]])

    def test_old_charts_never_pass_for_new(self):
        self.visit("collective=barrier&ranks=4", "barrier on 4 ranks")
        self.assertFalse(self.is_stale())
        self.type_in("ranks", "many")
        self.wait_for("Mend the marked field. The charts below are old")
        self.assertIn("expected a number", self.find("[name=ranks][aria-invalid] + .fault").text)
        self.server.send_signal(signal.SIGSTOP)
        self.type_in("ranks", "6")
        self.wait_for("Waiting for the server. The charts below are old")
        self.assertTrue(self.is_stale())
        self.server.send_signal(signal.SIGCONT)
        self.wait_for("barrier on 6 ranks")
        self.assertEqual((self.is_stale(), self.find("#status").text), (False, ""))
        self.server.kill()
        self.type_in("ranks", "8")
        self.wait_for("The server does not answer")
        self.assertTrue(self.is_stale())
