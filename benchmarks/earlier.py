"""An earlier commit's hushql, to be measured beside this one."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.data import ROOT

FIRST_RELEASE = "bed17c1"


def command_of(commit: str | None, folder: Path) -> list[str]:
    """The command that runs Python with that commit's source, which it unpacks in the folder. None is this tree."""
    source = ROOT / "src"
    if commit:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", f"--prefix={commit}/", commit, "src"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        source = folder / commit / "src"
    paths = filter(None, [str(source), os.environ.get("PYTHONPATH")])
    return ["env", f"PYTHONPATH={os.pathsep.join(paths)}", sys.executable]
