"""Ways to call each scalar operator."""

from functools import cache
from itertools import product

from hushql.algebra.build import call
from hushql.algebra.expressions import Column
from hushql.algebra.operators import CLIP_OPERATORS, OPERATORS, TIME_PARTS, TIME_UNITS
from hushql.algebra.types import BOOLEAN, DATE, INTEGER, TEXT, TIMESTAMP
from tests.support.edges import TYPES

REACHABLE = sorted(set(OPERATORS) - CLIP_OPERATORS)

_REGEXES = ["", "a", "^(.)(.*)$", r"\b|\pL*", r"\b", "(?i)ß|(x)?", r"[^\x00-\x7f]"]
_LIKES = [("", ""), ("%", ""), ("_", ""), ("a%b", ""), ("%\\", ""), ("i%_", ""), ("!%!_%", "!"), ("%\\\\", "\\")]
_FORMATS = ["%Y-%m", "%a %A %b %B %c %x %X", "%-d %j %-j %U %W %V %G %u %w %y %-y", "%f %g %n %p %I %z %Z %%"]
_ZONES = ["UTC", "America/New_York", "Asia/Kolkata"]
_WITH_CONSTANTS = {
    "in": [(INTEGER, 1, 2**63 - 1), (INTEGER, *range(9)), (TEXT, "", "a\0b")],
    "within": [(INTEGER, -128, 127), (INTEGER, -(2**63), 2**63 - 1)],
    "round": [(kind, places) for kind in TYPES if kind.numeric for places in (0, 1, -1, 18, -18)],
    "replace": [(TEXT, TEXT, new) for new in ("", "é" * 256)],
    "like": [(TEXT, *each) for each in _LIKES],
    "ilike": [(TEXT, *each) for each in _LIKES],
    "regexp_matches": [(TEXT, each) for each in _REGEXES],
    "regexp_full_match": [(TEXT, each) for each in _REGEXES],
    "regexp_extract": [(TEXT, each, 0) for each in _REGEXES] + [(TEXT, "(a)|(b)", 2)],
    "regexp_replace": [(TEXT, each, r"<\0>", flags) for each in _REGEXES for flags in ("", "g")],
    "json_extract": [(TEXT, "a"), (TEXT, -1)],
    "json_extract_string": [(TEXT, "a"), (TEXT, 0)],
    "date_part": [(part, kind) for part in TIME_PARTS for kind in (DATE, TIMESTAMP)],
    "date_trunc": [(unit, TIMESTAMP) for unit in TIME_UNITS],
    "date_diff": [(unit, TIMESTAMP, TIMESTAMP) for unit in TIME_UNITS],
    "to_local": [(TIMESTAMP, each) for each in _ZONES],
    "from_local": [(TIMESTAMP, each) for each in _ZONES],
    "strftime": [(TIMESTAMP, each) for each in _FORMATS],
}


@cache
def uses(name):
    """A call for each list of types that the operator takes, on fresh columns and any constants it needs."""
    if name in _WITH_CONSTANTS:
        shapes = _WITH_CONSTANTS[name]
    elif name == "case":
        shapes = [(BOOLEAN, kind, kind) for kind in TYPES]
    else:
        shapes = [*product(TYPES), *product(TYPES, TYPES), *product((INTEGER, TEXT), repeat=3)]
        shapes = [each for each in shapes if OPERATORS[name].signature(each)]
        if name in ("and", "or", "coalesce", "least", "greatest", "concat"):
            shapes = [each for each in shapes if len(each) == 2]
    found = {}
    for shape in shapes:
        use = call(name, *(Column(each) if each in TYPES else each for each in shape))
        taken = [a.type if each in TYPES else a for each, a in zip(shape, use.arguments, strict=True)]
        found[tuple(taken)] = call(
            name, *(Column(a) if each in TYPES else a for each, a in zip(shape, taken, strict=True))
        )
    return list(found.values())
