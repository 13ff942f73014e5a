"""No text makes a JSON operator raise, and every engine reads a valid document as Python does."""

import json
import random
from contextlib import suppress

from hushql.algebra.build import call
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Project
from hushql.algebra.tables import rows_of
from hushql.algebra.types import TEXT

ODD_KEY = "q\"'\\?.$[*] é"
PATHS = [(), ("a",), ("a", "b"), ("a", 0), ("a", -1), (1,), ("1",), (ODD_KEY,)]
VALID = [
    *map(json.dumps, ["x", 5, None, [], {}, [1, "two"], {"1": 2}, {"A": 1}, {ODD_KEY: "found"}]),
    *(json.dumps({"a": each}) for each in ('é😀\n"\\u0000', "", -7, 2.5, True, None, [3, [4], "z"], {"b": "SV]"})),
    ' {\t"a" :\r\n{"b":"é\\/"} } ',
    '{"a": "deep", "z": ' + "[" * 19 + "]" * 19 + "}",
    json.dumps({"a": "long", "z": ["x" * 20] * 4000}),
]
BROKEN = ["", " ", "{", "a", "S", "V", '{"a":1} x', '{"a":1},{"a":2}', '{"a":01}', '{"a":1 2}', "{'a':1}", '{"a":tru}']
BROKEN += ['{"a":"\\x"}', '{"a":"\t"}', '{"a":[1}}', '{"a"}', "{1:1}", '{"a":1.}', '"' + '\\"' * 50_000, "[" * 100_000]
DISPUTED = ['{"a":"\\u0000"}', '{"a":"\\ud800"}', '{"\\udc00":1,"?":2}', '{"a":"\\ud800\\u0041"}', '{"a":1,"a":2}']
DISPUTED += ['{"a":1e999999}', '{"a":-1e-999999}', '{"a":' + "9" * 200_000 + "}", '{"a":NaN}', '{"a":1,}', "1]x"]
DISPUTED += ['{"a":' * depth + "1" + "}" * depth for depth in (21, 498, 990, 50_000)]


def extracted(backend, folder, texts, uses):
    with backend.connect(folder, "[tables.t]\npublic = true", {"t": {"n": range(len(texts)), "x": texts}}) as db:
        scan, (n, x) = db._engine.catalog.scan("t", "n", "x")
        items = {Column(TEXT): call(operator, x if text is None else text, *path) for operator, text, path in uses}
        relation = Project(scan, {n: n} | items)
        return [row[1:] for row in sorted(rows_of(db._engine.run(relation), relation.columns))]


def part(text, path):
    """Gives a list of the value at the path, which is empty if there is none."""
    with suppress(LookupError):
        value = json.loads(text)
        for step in path:
            if not isinstance(value, dict if isinstance(step, str) else list):
                return []
            value = value[step]
        return [value]
    return []


def test_valid_documents_are_read_and_others_never_raise(backend, tmp_path):
    rng, pieces = random.Random(0), [*'{}[]:,"\\ 0-.e', '"a"', '"a":', "1", "null", "\\u", "d800", "0000", "é"]
    mangled = []
    for text in rng.choices(VALID[:-1], k=400):
        place = rng.randrange(len(text))
        mangled.append(text[:place] + rng.choice(pieces) + text[place + rng.randrange(2) :])
    uses = [(operator, None, path) for path in PATHS for operator in ("json_extract", "json_extract_string")]
    rows = extracted(backend, tmp_path, [*VALID, *BROKEN, None, *DISPUTED, *mangled], uses)
    for text, row in zip(VALID, rows, strict=False):
        for path, as_json, as_text in zip(PATHS, row[::2], row[1::2], strict=True):
            wanted = part(text, path)
            assert ([] if as_json is None else [json.loads(as_json)]) == wanted, (text, path)
            if wanted in ([], [None]) or isinstance(wanted[0], str):
                assert as_text == (wanted or [None])[0], (text, path)
            else:
                assert json.loads(as_text) == wanted[0], (text, path)
    assert not [text[:20] for text, row in zip([*BROKEN, ""], rows[len(VALID) :], strict=False) if any(row)]


def test_a_deep_document_never_reaches_a_parser_that_recurses(remote, tmp_path):
    def nested(depth, filler=""):
        return '{"a":"found","z":' + f"[{filler}" * (depth - 1) + "1" + "]" * (depth - 1) + "}"

    fillers = ("", '"]]",', r'"\"]",', r'"\\",', '"[{",', '"}",')
    texts = [nested(depth, filler) for depth in (20, 21, 990) for filler in fillers]
    rows = extracted(remote, tmp_path, texts, [("json_extract_string", None, ("a",))])
    assert rows == [("found",)] * len(fillers) + [(None,)] * 2 * len(fillers)


def test_a_constant_that_is_not_json_does_not_raise_when_it_is_folded(backend, tmp_path):
    uses = [("json_extract_string", text, ("a",)) for text in ("{", '{"a":"\\ud800", ]', '{"a":"b"}')]
    assert extracted(backend, tmp_path, ["x"], uses) == [(None, None, "b")]
