"""Each limit in docs/commands.md, passed under a cap on memory."""

import json
import resource

from support import CommandTest

MATRIX = "%%MatrixMarket matrix coordinate real general\n"
ALLREDUCE = ("--collective", "allreduce", "--ranks", 8, "--bytes", 8)


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))


def machine(levels):
    return json.dumps({"format": "collcast-machine", "version": 1,
                       "levels": [{"name": f"level{index}", "alpha_beta": [{"fixed_us": 1}]} for index in range(levels)]})


class Limits(CommandTest):
    def passes(self, limit, *arguments):
        with self.subTest(arguments):
            self.refuses(f"limit of {limit}", *arguments, preexec_fn=cap_memory)

    def sized(self, size):
        with (self.work / "large").open("w") as file:
            file.write("# text\n" * 100)
            file.truncate(size)
        return "large"

    def test_calls(self):
        predict = ("predict", "hdr", "--collective")
        self.passes(16777216, *predict, "bcast", "--ranks", 2**24 + 1, "--bytes", 8)
        self.passes("256 GiB", *predict, "bcast", "--ranks", 2, "--bytes", "257GiB")
        self.passes(1024, "predict", "hdr", *ALLREDUCE, "--fanout", 1025)
        self.passes(10000, *predict, "bcast", "--ranks", ",".join(map(str, range(2, 1002))), "--bytes", "1:1K")
        self.passes(4194304, *predict, "alltoall", "--ranks", 2**24, "--bytes", 8, "--algorithm", "pairwise", "--reference")
        self.passes(4194304, "schedule", "--collective", "allreduce", "--algorithm", "ring", "--ranks", 2**20, "--bytes", "1G")
        self.passes(512, "schedule", "--collective", "alltoall", "--algorithm", "pairwise", "--ranks", 2000, "--bytes", 8, "--check")
        self.passes(2000, "select", "hdr", "--ranks", ",".join(map(str, range(2, 300))))

    def test_files(self):
        self.passes("256 MiB", "fit", self.sized((256 << 20) + 1))
        self.passes("4 MiB", "audit", self.sized((4 << 20) + 1))
        self.passes(64, "predict", self.write("deep.json", "[" * 10**7), *ALLREDUCE)
        self.passes(64, "predict", self.write("levels.json", machine(65)), *ALLREDUCE)
        self.passes(2000, "whatif", "hdr", self.write("profile.csv", "collective,bytes,ranks,time_s\n" + "bcast,8,8,1\n" * 2001))

    def test_timings(self):
        self.passes(1000000, "import", self.write("many.csv", "bytes,time_us\n" + "8,1\n" * 1_000_001))
        self.passes(1000000, "import", self.write("many.txt", "# OSU MPI Latency Test\n# Size Latency (us)\n" + "8 1.00\n" * 1_000_001))
        row = '{"kind":"pingpong","bytes":8,"time_us":1}'
        self.passes(1000000, "import", self.write("many.json", f'{{"format":"collcast-measurements","version":1,"measurements":[{",".join([row] * 1_000_001)}]}}'))
        self.passes(64, "import", self.write("wide.json", '{"format": [' + "{}," * 10**6 + "0]}"))
        self.passes(200000, "fit", self.write("calls.csv", "collective,ranks,bytes,time_us\n" + "".join(f"bcast,4,{size},1\n" for size in range(1, 200_002))))

    def test_running_out_of_memory_is_an_error(self):
        self.refuses("out of memory", "import", self.write("wide.json", '{"format": [' + "[]," * 10**7 + "0]}"), preexec_fn=cap_memory)

    def test_rules(self):
        self.passes(5000, "audit", "hdr", self.write("rules.conf", "1 2 1 1 5001\n" + "".join(f"{8 * size} {3 + size % 2} 0 0\n" for size in range(5001))))
        self.passes(5000, "audit", self.write("rules.json", json.dumps({"collectives": {"bcast": [{"rules": [{"alg": 1}] * 5001}]}})))
        self.passes(500, "audit", self.write("fca.ini", "[rule]\noffload_type = none\n" * 501))
        self.passes(100000, "audit", self.write("mpich.json", json.dumps({"collective=bcast": {f"comm_size<={size}": {} for size in range(100_001)}})))

    def test_matrices(self):
        job = ("--nodes", 2, "--cores-per-node", 2)
        self.passes(1000000000, "spmv", "hdr", self.write("a.mtx", MATRIX + "9 9 1000000001\n"), *job)
        self.passes(4194312, "spmv", "hdr", self.write("a.mtx", MATRIX + "4194313 1 1\n1 1 1\n"), *job)
        self.passes(16384, "spmv", "hdr", "a.mtx", "--nodes", 8193, "--cores-per-node", 2)

    def test_requests(self):
        def text(content):
            return {"text": content}
        requests = [
            ("4 MiB", {"machine": "x" * (300 << 20)}),
            (1000, [{}] * 1001),
            (2097152, {"machine": "hdr", "collective": "bcast", "ranks": 2**20, "bytes": "8:32"}),
            (256, {"machine": "hdr", "collective": "bcast", "ranks": 257, "bytes": 8, "reference": True}),
            (262144, {"command": "select", "machine": "hdr", "ranks": 2**16}),
            (1048576, {"command": "whatif", "machine": "hdr", "profile": text("collective,bytes,ranks,time_s\nbcast,8,2000000,1\n")}),
            (10000, {"command": "fit", "files": [text("bytes,time_us\n" + "8,1\n" * 10_001)]}),
            (16384, {"command": "report", "machine": "hdr", "ranks": 16385}),
        ]
        replies = self.run_collcast("api", input="".join(json.dumps(request) + "\n" for _, request in requests), preexec_fn=cap_memory)
        for (limit, _), reply in zip(requests, replies.stdout.splitlines(), strict=True):
            self.assertIn(f"limit of {limit}", json.loads(reply)["error"]["message"])
