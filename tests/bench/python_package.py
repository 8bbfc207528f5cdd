#!/usr/bin/env python3
"""Installs the Python package from a wheel and from a git URL, each in a fresh virtual environment, and compares it with the command.

It builds the project twice, so it is slow without a compiler cache. pip gets the arguments after `--`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ROOT, Collcast, parser, print_header, print_row, verdict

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
        print_header("A fit and a forecast, outside the checkout.", ["Built from", "Wheel", "Equal to the command's"])
        outcomes = []
        for label, source in {"folder": str(ROOT), "git": f"git+{ROOT.as_uri()}"}.items():
            subprocess.run([*pip, "wheel", "--wheel-dir", str(work / label), *options.pip, source], check=True)
            wheel = next((work / label).glob("collcast-*.whl"))
            python = work / label / "venv" / "bin" / "python"
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", python.parents[1]], check=True)
            subprocess.run([*pip, "--python", str(python), "install", "--no-index", str(wheel)], check=True)
            outcomes.append(json.loads(subprocess.check_output([python, "-I", "-c", USE, EXAMPLE], cwd=work)) == expected)
            print_row(label, wheel.name, verdict(outcomes[-1]))
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
