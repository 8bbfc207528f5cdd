import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("COLLCAST_BUILD", ROOT / "build"))
SHARED = Path(os.environ.get("COLLCAST_SHARED", ROOT.parent / "shared"))
PUBLIC = SHARED / "data" / "public"
# Where tests/bench/mpis.py has installed other MPI libraries.
PREFIXES = Path(os.environ.get("COLLCAST_PREFIXES", BUILD / "mpis"))
sys.path.append(str(ROOT / "tests" / "bench"))
EXAMPLES = ROOT / "data" / "examples"
os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")

needs_public_data = unittest.skipUnless(PUBLIC.exists(), "the public measurements are absent")
needs_mpi = unittest.skipUnless((BUILD / "collcast-probe").exists() and shutil.which("mpirun"), "there is no MPI")


def needs(mpi):
    is_there = mpi.prefix(PREFIXES).exists() if mpi.packages else shutil.which("mpicc" + mpi.compiler_suffix)
    return unittest.skipUnless(is_there, f"{mpi.name} is not installed")


def mpirun(ranks):
    return f"mpirun -np {ranks} --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class CommandTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.work = Path(folder.name)

    def elsewhere(self):
        """An environment whose folder for temporary files is a new one, and that folder."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return {**os.environ, "TMPDIR": folder.name}, Path(folder.name)

    def write(self, name, text):
        (self.work / name).write_text(text)
        return self.work / name

    def run_collcast(self, *arguments, status=0, **options):
        done = subprocess.run([BUILD / "collcast", *map(str, arguments)], cwd=self.work, capture_output=True, text=True,
                              timeout=200, check=False, **options)
        self.assertEqual(done.returncode, status, done.stderr + done.stdout[-2000:])
        return done

    def collcast(self, *arguments, **options):
        reply = json.loads(self.run_collcast(*arguments, "--json", **options).stdout)
        self.assertIsInstance(reply["warnings"], list)
        self.assertIsInstance(reply["assumed"], list)
        return reply

    def refuses(self, cause, *arguments, **options):
        self.assertIn(cause, self.run_collcast(*arguments, status=2, **options).stderr)

    def start(self, command, **options):
        process = subprocess.Popen(list(map(str, command)), cwd=self.work, text=True, **options)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process
