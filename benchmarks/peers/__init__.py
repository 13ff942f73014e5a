"""Other tools, each run in an environment of its own, since their pinned versions clash."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.data import ROOT


def peer_command(script: str, requirements: list[str]) -> list[str | Path]:
    """What runs the script of that name in this folder, once its environment has been made."""
    folder = ROOT / ".data" / "peers" / script
    python, stamp, wanted = folder / "bin" / "python", folder / "requirements.txt", "\n".join(requirements)
    if not stamp.is_file() or stamp.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-qq", "--disable-pip-version-check", *requirements], check=True
        )
        stamp.write_text(wanted)
    return [python, "-I", Path(__file__).with_name(f"{script}.py")]


def run_peer(script: str, requirements: list[str], *arguments: object) -> Any:
    """What the script prints last, as JSON."""
    command = [*peer_command(script, requirements), *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1])
