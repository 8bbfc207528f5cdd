import os
import pty
import time

from support import BUILD, CommandTest

LONG_WORK = [str(BUILD / "collcast"), "select", "hdr", "--ranks", ",".join(map(str, range(2000, 2200))), "--ppn", "8"]


class Progress(CommandTest):
    def test_long_work_shows_its_progress_on_a_terminal(self):
        child, terminal = pty.fork()
        if child == 0:
            os.execv(LONG_WORK[0], LONG_WORK)
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.waitpid, child, 0)
        self.addCleanup(os.kill, child, 9)
        shown = b""
        while b"done" not in shown:
            shown += os.read(terminal, 1000)
        self.assertRegex(shown.decode(), r"select: \d+ s, \d+ of 1800 parts done")

    def test_a_file_gets_no_progress(self):
        with (self.work / "errors.txt").open("w") as errors:
            process = self.start(LONG_WORK, stderr=errors)
            time.sleep(2.5)
        self.assertIsNone(process.poll())
        self.assertEqual((self.work / "errors.txt").read_text(), "")
