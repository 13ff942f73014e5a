"""The command line that the worked examples share."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import hushql
from examples import uci


@dataclass(frozen=True)
class Command:
    folder: Path
    url: str
    member: str
    """The file that is wanted from the zip at `url`."""
    runs: int
    show: Callable[[Path, Path, int], None]
    """Takes the data's file, the folder to write to and the number of runs."""

    def main(self) -> None:
        parser = argparse.ArgumentParser(f"python -m examples.{self.folder.name}")
        parser.add_argument("path", nargs="?", type=Path, help="the data's file. Without it, the data is downloaded")
        parser.add_argument("--runs", type=int, default=self.runs, help="answers to draw (default: %(default)s)")
        parser.add_argument("--out", type=Path, default=self.folder / "data", help="the folder for data and pictures")
        parser.add_argument("--url", default=self.url, help="the zip to download (default: %(default)s)")
        given = parser.parse_args()
        if given.runs < 1:
            parser.error("--runs must be at least 1")
        try:
            given.out.mkdir(parents=True, exist_ok=True)
            self.show(given.path or uci.download(given.url, self.member, given.out), given.out, given.runs)
        except (hushql.Error, OSError) as error:
            parser.exit(2, f"{error}\n")
        print(f"\nThe pictures are in {given.out}.")
