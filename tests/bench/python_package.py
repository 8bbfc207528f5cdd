#!/usr/bin/env python3
"""Installs collcast by pip from a git URL, in a fresh virtual environment, and uses it outside the checkout.

It builds the project, which takes minutes. pip gets the arguments after `--`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ROOT, Collcast, parser, verdict

EXAMPLE = ROOT / "data" / "examples" / "pingpong.csv"
USE = """
import collcast, json, sys
machine = collcast.fit(sys.argv[1])["machine"]
print(json.dumps(collcast.predict(machine, collective="allreduce", ranks=64, ppn=8, bytes="1M")["predictions"]))
"""


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("pip", nargs="*", help="such as --no-build-isolation")
    options = arguments.parse_args()
    collcast = Collcast(options.build.resolve())
    pip = [sys.executable, "-m", "pip", "--quiet"]
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        collcast("fit", EXAMPLE, "-o", work / "machine.json")
        expected = collcast("predict", work / "machine.json", "--collective", "allreduce", "--ranks", 64, "--ppn", 8, "--bytes", "1M")["predictions"]
        subprocess.run([*pip, "wheel", "--wheel-dir", str(work), *options.pip, f"git+{ROOT.as_uri()}"], check=True)
        python, command = work / "venv" / "bin" / "python", work / "venv" / "bin" / "collcast"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", python.parents[1]], check=True)
        subprocess.run([*pip, "--python", str(python), "install", "--no-index", str(next(work.glob("collcast-*.whl")))], check=True)
        subprocess.run([python, EXAMPLE.with_name("tour.py"), command], cwd=work, check=True)
        subprocess.run([command, "run", "plan.json", "--report", "--", "./solver"], cwd=work, check=True)
        is_equal = json.loads(subprocess.check_output([python, "-I", "-c", USE, EXAMPLE], cwd=work)) == expected
    print(f"The module's forecasts equal the command's: {verdict(is_equal)}.")
    sys.exit(0 if is_equal else 1)


if __name__ == "__main__":
    main()
