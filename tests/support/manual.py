"""The fenced blocks of a Markdown page, and the commands in those that are for a shell."""

import re
import shlex
from dataclasses import dataclass, field

_BLOCK = re.compile(r"^(?:<!-- not run: needs ([^\n]*) -->\n)? *(```+|~~~+)([^\n]*)\n(.*?)^ *\2$", re.M | re.S)


@dataclass
class Block:
    language: str
    text: str
    needs: str | None


@dataclass
class Command:
    text: str
    shown: list[str] = field(default_factory=list)

    @property
    def words(self):
        return shlex.split(self.text.replace("\\\n", " "), comments=True)

    @property
    def is_whole(self):
        try:
            return bool(self.words)
        except ValueError:
            return False


def blocks(markdown):
    return [Block(found[3], found[4], found[1]) for found in _BLOCK.finditer(markdown)]


def commands(block):
    """In a `console` block a command follows `$ `, and the other lines are what it prints. `…` stands for more."""
    found = []
    for line in block.text.splitlines():
        if found and not found[-1].is_whole:
            found[-1].text += f"\n{line}"
        elif line.strip(" …"):
            if block.language == "sh" or line.startswith("$ "):
                found.append(Command(line.removeprefix("$ ")))
            else:
                found[-1].shown.append(line)
    return found
