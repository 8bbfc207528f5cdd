import os
import re
import shutil
import subprocess

from support import BUILD, ROOT, CommandTest, mpirun, needs_mpi


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


class Installed(CommandTest):
    def shell(self, *command, **options):
        done = subprocess.run(list(map(str, command)), cwd=self.work, capture_output=True, text=True, check=False, **options)
        self.assertEqual(done.returncode, 0, done.stdout[-2000:] + done.stderr[-2000:])
        return done.stdout

    def test_an_outside_program_builds_against_a_moved_copy(self):
        self.shell("cmake", "--install", BUILD, "--prefix", "first")
        prefix = (self.work / "first").rename(self.work / "moved")
        self.write("CMakeLists.txt", block("library.md", "cmake"))
        self.write("main.cpp", block("library.md", "cpp"))
        self.shell("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.shell("cmake", "--build", "build", "--parallel", 2)
        self.assertLessEqual(len(list((prefix / "include").rglob("*.hpp"))), 30)
        self.assertRegex(self.shell("build/forecast", prefix / "share/collcast/examples/pingpong.csv"), r"(?s)rabenseifner [\d.]+ µs.*# allreduce")
        completion = prefix / "share/bash-completion/completions/collcast"
        script = f'. {completion}; COMP_WORDS=(collcast select); COMP_CWORD=3; _collcast collcast mpi --format; echo "${{COMPREPLY[@]}}"'
        self.assertEqual(self.shell("bash", "-c", script), "mpich\n")
        self.assertIn(".SS predict", (prefix / "share/man/man1/collcast.1").read_text())

    @needs_mpi
    def test_the_tarball_tunes_with_a_probe_built_on_the_cluster(self):
        self.shell("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", "packages")
        self.shell("tar", "xf", next(self.work.glob("packages/*.tar.gz")), "--strip-components=1")
        outside = {os.path.basename(path) for path in re.findall(r"=> (\S+)", self.shell("ldd", "bin/collcast")) if not path.startswith(str(self.work))}
        self.assertLessEqual(outside, {"libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2"})
        self.assertIn("pingpong", self.shell("bin/collcast", "probe", "--launcher", mpirun(2), "--quick", "--budget", 0.5))
        self.shell("mpicc", "-O2", "share/collcast/examples/solver.c", "-o", "solver")
        self.shell("bin/collcast", "profile", "--launcher", mpirun(2), "-o", "profile.csv", "--", "./solver")
        self.assertIn("allreduce", (self.work / "profile.csv").read_text())
        self.write("plan.json", '{"format": "collcast-plan", "version": 1, "rules": [{"collective": "allreduce", "algorithm": "ring"}]}')
        self.assertIn("ring", self.shell("bin/collcast", "run", "plan.json", "--json", "--launcher", mpirun(2), "--", "./solver"))
        hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Ceres", "Eigen3", "fmt", "nlohmann_json", "CLI11")]
        self.shell("cmake", "-S", "share/collcast/probe-source", "-B", "probe", "-DCOLLCAST_PROBE_ONLY=ON", "-DMPI_CXX_COMPILER=mpicxx.mpich",
                   "-DCMAKE_BUILD_TYPE=None", *hidden)
        self.shell("cmake", "--build", "probe", "--parallel", 2)
        output = self.shell("bin/collcast", "tune", "--launcher", "mpiexec.mpich -n 2", "--probe", "probe/collcast-probe", "--budget", 8, "-o", "tuned.json", "--json")
        self.assertIn("MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE", output)
        self.collcast("audit", "tuned.json")

    def test_an_include_against_the_layers_stops_the_build(self):
        shutil.copytree(ROOT, self.work / "source", ignore=shutil.ignore_patterns("build*", ".git"))
        self.write("source/models/upward.hpp", '#include "fit/fit.hpp"\n')
        self.write("source/fit/upward.hpp", '#include "advice/tuning/tune.hpp"\n')
        self.write("source/collectives/timing/peek.hpp", '#include "models/evidence.hpp"\n')
        done = subprocess.run(["cmake", "-S", "source", "-B", "build"], cwd=self.work, capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, done.stderr.count("CMake Error")), (1, 3))
        for fault in ("upward.hpp includes fit/fit.hpp", "upward.hpp includes advice/tuning/tune.hpp", "peek.hpp includes models/evidence.hpp"):
            self.assertIn(fault, " ".join(done.stderr.split()))
