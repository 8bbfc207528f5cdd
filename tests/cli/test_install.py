import os
import re
import shutil
import subprocess

from support import BUILD, ROOT, CommandTest, mpirun, needs_mpi

FIXTURES = ROOT / "tests" / "fixtures"


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


class Installed(CommandTest):
    def shell(self, *command, **options):
        done = subprocess.run(list(map(str, command)), cwd=self.work, capture_output=True, text=True, check=False, **options)
        self.assertEqual(done.returncode, 0, done.stdout[-2000:] + done.stderr[-2000:])
        return done.stdout

    def forecasts_are_as_released(self, printed):
        for now, before in zip(printed.splitlines(), (FIXTURES / "program-0.1.0.txt").read_text().splitlines(), strict=True):
            self.assertEqual(now.split()[:4], before.split()[:4])
            # This machine's two kinds of link are equally fast. Rounding decides which is blamed, and that moves an interval's ends.
            for time_us, released_us, most in zip(now.split()[4:], before.split()[4:], (0.1, 1e-4, 0.1), strict=True):
                self.assertAlmostEqual(float(time_us) / float(released_us), 1, delta=most, msg=f"{now} was {before}")

    def test_an_outside_program_builds_against_a_moved_copy(self):
        self.shell("cmake", "--install", BUILD, "--prefix", "first")
        prefix = (self.work / "first").rename(self.work / "moved")
        released = "add_executable(released released.cpp)\ntarget_link_libraries(released PRIVATE collcast::collcast)\n"
        self.write("CMakeLists.txt", block("library.md", "cmake") + released)
        headers = (FIXTURES / "headers-0.1.0.txt").read_text().split()
        self.write("released.cpp", "".join(f"#include <collcast/{header}>\n" for header in headers) + (FIXTURES / "program-0.1.0.cpp").read_text())
        self.write("main.cpp", block("library.md", "cpp"))
        self.shell("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.shell("cmake", "--build", "build", "--parallel", 2)
        self.forecasts_are_as_released(self.shell("build/released", FIXTURES / "machine-v1.json"))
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
        done = subprocess.run(["cmake", "-S", "source", "-B", "build"], cwd=self.work, capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, done.stderr.count("CMake Error")), (1, 1))
        self.assertIn("upward.hpp includes fit/fit.hpp", " ".join(done.stderr.split()))
