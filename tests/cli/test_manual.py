"""The manual's commands, run as a reader would."""

import re
import shlex
import shutil
import subprocess

from support import BUILD, EXAMPLES, ROOT, CommandTest, mpirun, needs_mpi

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(language, pages=PAGES):
    """The arguments of each `collcast` in the blocks of that language."""
    blocks = [text.replace("\\\n", "") for page in pages for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)]
    return [shlex.split(line, comments=True) for text in blocks for line in re.findall(r"^(?:\$ |build/|bin/)?collcast (.*)", text, re.M)]


class Manual(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(EXAMPLES, self.work, dirs_exist_ok=True)

    def test_the_commands_that_stand_alone_print_what_is_quoted(self):
        blocks = [(page, text.replace("\\\n", "")) for page in PAGES for text in re.findall(r"```console\n(.*?)```", page.read_text(), re.S)]
        self.assertGreater(len(blocks), 10)
        for page, text in blocks:
            for line, quoted in re.findall(r"^\$ collcast (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                with self.subTest(f"{page.name}: {line}"):
                    command = shlex.split(line, comments=True)
                    # The manual diagnoses only logs that are slow.
                    done = self.run_collcast(*command, status=int(command[0] == "diagnose"))
                    printed = [each.rstrip() for each in (done.stdout + done.stderr).splitlines()]
                    self.assertEqual([each for each in quoted.splitlines() if each not in [*printed, "", "..."]], [], done.stdout)

    def test_the_commands_that_need_a_readers_own_files(self):
        inputs = ROOT / "tests" / "fuzz" / "inputs"
        for name, stand_in in {"osu_allreduce.txt": inputs / "logs/osu.txt", "matrix.mtx": inputs / "matrix/symmetric.mtx",
                               "osu_latency.txt": "pingpong.csv", "messages.json": "two-cores.json", "probes.json": "two-cores.json",
                               "calls.json": "two-cores.json", "offload.json": "two-cores.json",
                               "all_reduce.log": inputs / "logs/nccl-debug.txt"}.items():
            shutil.copy(self.work / stand_in, self.work / name)
        for command in commands("sh"):
            if command[0] not in ("probe", "profile", "tune", "run", "diagnose") and not {"--measure", "run.trace"} & set(command):
                self.run_collcast(*command)

    def test_the_commands_that_need_a_cluster_have_real_flags(self):
        for name, *words in commands("sh"):
            words = words[:words.index("--")] if "--" in words else words
            known = re.findall(r"-[\w-]+", self.run_collcast(name, "--help").stdout)
            self.assertLessEqual({word for word in words if word.startswith("-")}, set(known))

    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            for target, _, heading in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())):
                with self.subTest(f"{page.name}: {target}#{heading}"):
                    path = page.parent / target if target else page
                    self.assertTrue(path.exists())
                    if heading:
                        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
                        self.assertIn(heading, [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings])

    @needs_mpi
    def test_the_guide_tunes_open_mpi(self):
        tune = next(command for command in commands("sh", [ROOT / "docs" / "selection.md"]) if command[0] == "tune")
        for flag, smaller in {"--launcher": mpirun(3), "--ranks": "2,3", "--budget": 6, "-o": "rules.conf"}.items():
            tune[tune.index(flag) + 1] = smaller
        activation = self.collcast(*tune)["activate"]
        subprocess.run(["sh", "-c", f'{activation}; {mpirun(2)} "$0" --quick --budget 0.2 -o run.json', BUILD / "collcast-probe"],
                       cwd=self.work, capture_output=True, check=True)
        self.collcast("audit", "machine.json", "rules.conf")
