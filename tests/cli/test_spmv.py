import os
import random
import subprocess
import unittest

from support import BUILD, SHARED, CommandTest, mpirun, needs_mpi

MATRICES = SHARED / "data" / "matrices"
BANNER = "%%MatrixMarket matrix coordinate real general\n"

# 16 processes, 4 on a node. Messages; packed, range and block values; messages between nodes on the three routes;
# values between nodes on the standard and the node-aware routes.
KNOWN = {
    "bcsstk13": (112, 4253, 6785, 14015, 68, 34, 12, 1889, 1423),
    "zenios": (90, 5184, 10515, 16166, 64, 22, 6, 4353, 2846),
    "cryg2500": (32, 1650, 1650, 5000, 8, 8, 8, 450, 450),
    "adder_dcop_05": (240, 4627, 23497, 27195, 192, 48, 12, 3549, 2619),
    "bcspwr10": (240, 12265, 73275, 79500, 192, 48, 12, 9822, 7757),
    "rajat01": (128, 7480, 24651, 54668, 92, 37, 12, 5460, 4464),
    "Ragusa16": (58, 69, 69, 97, 45, 29, 12, 54, 38),
}


class Spmv(CommandTest):
    def ranked(self, path, nodes=4, cores=4):
        return self.collcast("spmv", "hdr", path, "--nodes", nodes, "--cores-per-node", cores)

    def random_matrix(self, rows, columns, entries):
        dice = random.Random(rows)
        lines = [f"{dice.randint(1, rows)} {dice.randint(1, columns)} {dice.random()}\n" for _ in range(entries)]
        return self.write("random.mtx", f"{BANNER}{rows} {columns} {entries}\n{''.join(lines)}")

    @unittest.skipUnless(MATRICES.exists(), "the public matrices are absent")
    def test_counts_equal_the_known_answers(self):
        for name, known in KNOWN.items():
            found = {each["name"]: each for each in self.ranked(MATRICES / f"{name}.mtx")["candidates"]}
            direct = [found[f"4x1/rows/{transfer}/two-sided/standard"] for transfer in ("packed", "range", "block")]
            routes = [found[f"4x1/rows/packed/two-sided/{route}"] for route in ("standard", "2-step", "3-step")]
            self.assertEqual((direct[0]["messages"], *(each["bytes"] / 8 for each in direct),
                              *(each["messages_between_nodes"] for each in routes),
                              *(each["bytes_between_nodes"] / 8 for each in routes)), (*known, known[-1]), name)
        self.assertEqual(self.ranked(MATRICES / "zenios.mtx")["nonzeros"], 27191)

    def test_a_repeated_product_keeps_to_the_links_rate(self):
        # Each node needs the other's 500 values, which take 4,000 µs at 1 MB/s.
        matrix = self.write("swap.mtx", BANNER + "1000 1000 1000\n" + "".join(f"{row} {1001 - row} 1\n" for row in range(1, 1001)))
        self.collcast("machine", "hdr", "--node-link-gbytes", 0.001, "-o", "slow.json")
        for each in self.collcast("spmv", "slow.json", matrix, "--nodes", 2, "--cores-per-node", 1)["candidates"]:
            self.assertAlmostEqual(each["time_us"], 4000)

    def test_files_as_found_in_the_wild(self):
        for text, rows, nonzeros in [
            ("\ufeff%%matrixmarket MATRIX Coordinate Real Symmetric\r\n%%GraphBLAS\r\n\r\n 3 3 3\r\n1 1 +1.0D+00\r\n3\t1 .5\r\n2 3 0", 3, 5),
            ("%%MatrixMarket matrix coordinate pattern Hermitian\n2 2 1\n2 1\n", 2, 2),
            ("%%MatrixMarket matrix coordinate complex skew-symmetric\n2 2 1\n2 1 1 2\n", 2, 2),
            ("%%MatrixMarket matrix array real general\n2 3\n1\n2\n3\n4\n5\n6\n", 2, 6),
            ("%%MatrixMarket matrix array integer symmetric\n2 2\n1\n2\n3\n", 2, 4),
            ("2 5 3\n1 5 nan\n1 5 inf\n2 1 1\n", 2, 2),
            ("My matrix\n\n%%MatrixMarket\u00a0matrix coordinate real symmetric\n2;2;1\n2;1;1\n", 2, 2),
            (BANNER + "0 0 0\n", 0, 0),
        ]:
            reply = self.ranked(self.write("wild.mtx", text))
            self.assertEqual((reply["rows"], reply["nonzeros"]), (rows, nonzeros), text)
            times = [each["time_us"] for each in reply["candidates"]]
            self.assertEqual(times, sorted(times))

    def test_bad_files_name_the_line_and_the_cause(self):
        for text, cause in [
            ("3 3 2\n1 1 1\n", "bad.mtx:3: the file ends after 1 of the 2"),
            ("3 3 1\n1 1 1\n2 2 1\n", "bad.mtx:4: more entries"),
            ("3 3 1\n0 1 1\n", "bad.mtx:3: row"),
            ("3 3 1\n1 4 1\n", "bad.mtx:3: column"),
            ("3 3 1\n1 1\n", "bad.mtx:3: the entry has no value"),
            ("900000000 900000000 1\n1 1 1\n", "bad.mtx:2: nearly all"),
            ("900000000 900000000 900000000\n1 1 1\n", "ends after 1"),
            ("", "no size line"),
        ]:
            self.refuses(cause, "spmv", "hdr", self.write("bad.mtx", BANNER + text), "--nodes", 2, "--cores-per-node", 2)

    @needs_mpi
    def test_every_candidate_gives_eigens_product(self):
        for shape in [(200, 200, 900), (4, 30, 25), (40, 50, 1500)]:
            # Debian turns off the one component that serves windows over any network.
            done = subprocess.run([*mpirun(6).split(), BUILD / "collcast-against-eigen", self.random_matrix(*shape), "2"],
                                  env={**os.environ, "OMPI_MCA_osc": "sm,pt2pt", "OMP_WAIT_POLICY": "passive"},
                                  capture_output=True, text=True, timeout=100, check=False)
            self.assertEqual(done.stdout, "28 candidates, 0 rows wrong\n", done.stderr)

    @needs_mpi
    def test_a_probed_machine_forecasts_and_measures(self):
        self.collcast("probe", "--launcher", mpirun(2), "--quick", "--compute", "-o", "node.json")
        self.collcast("fit", "node.json", "-o", "machine.json")
        reply = self.collcast("spmv", "machine.json", self.random_matrix(500, 500, 4000), "--nodes", 1, "--cores-per-node", 2,
                              "--measure", "--top", 3, "--budget", 1, "--launcher", mpirun(2))
        self.assertEqual(reply["assumed"], [])
        self.assertIn(sum(each["measured_us"] is not None for each in reply["candidates"]), (3, 4))
        self.assertGreater(reply["measured_gain_over_plain_mpi"], 0)
