import shutil
import subprocess
import unittest

from support import EXAMPLES, ROOT, CommandTest

SIZES = sorted({size for power in range(23) for size in (1 << power, (1 << power) + 1, 3 << power >> 1)})


class Simulators(CommandTest):
    def pingpong_us(self, machine):
        reply = self.collcast("predict", *machine, "--collective", "pingpong", "--bytes", ",".join(map(str, SIZES)))
        return [{row["bytes"]: row["time_us"] for row in reply["predictions"]}[size] for size in SIZES]

    @unittest.skipUnless(shutil.which("smpirun"), "there is no SimGrid")
    def test_simgrid_reproduces_the_ping_pong(self):
        subprocess.run(["smpicc", ROOT / "tests/simulators/pingpong.c", "-o", self.work / "pingpong"], check=True)
        self.write("hosts", "node0\nnode1\n")
        self.collcast("fit", EXAMPLES / "pingpong.csv", "-o", "fitted.json")
        self.collcast("machine", "--alpha-beta", "alpha=1500,beta=0.08", "-o", "line.json")
        for machine in (["fitted.json"], ["line.json"], ["hdr"], ["slingshot"], ["edr", "--fat-tree", 36, "--oversubscription", 2]):
            self.run_collcast("machine", *machine, "--format", "simgrid", "-o", "platform.xml")
            done = subprocess.run(["smpirun", "-np", "2", "-platform", "platform.xml", "-hostfile", "hosts", "--cfg=smpi/simulate-computation:no",
                                   "./pingpong", *map(str, SIZES)], cwd=self.work, capture_output=True, text=True, check=True)
            errors = [float(simulated) / fitted - 1 for simulated, fitted in zip(done.stdout.split(), self.pingpong_us(machine), strict=True)]
            print(f"\n{machine[0]}: SimGrid is at most {max(map(abs, errors)):.1%} from the forecast", end="")
            self.assertLess(max(map(abs, errors)), 0.1, (machine, dict(zip(SIZES, errors))))

    def test_loggopsim_gets_back_the_parameters_given(self):
        done = self.run_collcast("machine", "--loggp", "L=2500,o=1500,g=1000,G=6,S=4096", "--format", "loggopsim")
        self.assertEqual(done.stdout, "-L 2500 -o 1500 -g 1000 -G 6 -O 0 -S 4096\n")
        self.assertIn("lost: a receiver's free CPU", done.stderr)

    def test_a_fast_network_keeps_its_rate_and_says_what_it_lost(self):
        reply = self.collcast("machine", "hdr", "--in-network", "sharp-v2", "--format", "loggopsim")
        words = reply["text"].split()
        ps = {flag: int(value) for flag, value in zip(words[::2], words[1::2])}
        one_way_us = (ps["-L"] + 2 * ps["-o"] + (SIZES[-1] - 1) * ps["-G"]) / 1e6
        self.assertAlmostEqual(one_way_us / self.pingpong_us(["hdr"])[-1], 1, delta=0.05)
        for loss in ("picoseconds", "protocol switches", "reducing switches", "every level but inter_node"):
            self.assertIn(loss, " ".join(reply["lost"]))

    def test_options_that_would_do_nothing_are_refused(self):
        self.refuses('did you mean "simgrid"', "machine", "hdr", "--format", "simgird")
        self.refuses("--nodes: this needs --format simgrid", "machine", "hdr", "--nodes", 8)
        self.refuses("unknown level", "machine", "hdr", "--format", "simgrid", "--level", "rack")
