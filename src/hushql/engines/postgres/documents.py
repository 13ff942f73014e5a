"""JSON on PostgreSQL, which raises on text that is not JSON, and before version 16 has no test for it.

So text is checked by regular expressions, and becomes NULL before the cast if it fails. The check is stricter than the
parser: it also stops what the parser raises on later, which is \\u0000, half a character, and deep nesting. The cast is
to json, which keeps a number as its text, and not to jsonb, in which one can overflow.
"""

from collections.abc import Callable

from hushql.algebra.operators import MAX_DOCUMENT, MAX_NESTING

_LARGEST_JSONB = 500_000
"""In bytes. Twelve can hold a number that prints 16,385 digits, and the text of the whole must stay under 1 GB."""

_HEX = "[0-9a-fA-F]"
_CHARACTER = (
    f"(?:000[1-9a-fA-F]|00[1-9a-fA-F]{_HEX}|0[1-9a-fA-F]{_HEX}{{2}}|[1-9a-ce-fA-CE-F]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}"
    rf"|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"
)
_ESCAPE = rf'\\(?:["\\/bfnrt]|u{_CHARACTER})'
_ANY_STRING = r'"(?:[^"\\]|\\.)*"'
_SCALAR = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null"
_TOKENS = rf'^(?:[][{{}}:, \t\r\n0-9a-zE.+-]|"(?:[^"\\\u0001-\u001f]|{_ESCAPE})*")*$'
"""Every string is closed and valid, and there is no capital S or V outside one. Later searches are then linear."""
_CONTAINER = r"\[(?:[SV](?:,[SV])*)?\]|\{(?:S:[SV](?:,S:[SV])*)?\}"


def checked(sql: str, text: Callable[[str], str]) -> str:
    """Gives the text as json, or NULL. `sql` is written several times, and `text` spells a constant.

    Each string becomes S, and each other scalar V. Each round then makes a V of the innermost arrays and objects.
    """

    def replaced(inner: str, pattern: str, letter: str) -> str:
        return f"regexp_replace({inner}, {text(pattern)}, '{letter}', 'g')"

    shape = replaced(replaced(sql, _ANY_STRING, "S"), _SCALAR, "V")
    shape = f"translate({shape}, chr(32) || chr(9) || chr(10) || chr(13), '')"
    for _ in range(MAX_NESTING):
        shape = replaced(shape, _CONTAINER, "V")
    is_bad = f"octet_length({sql}) > {MAX_DOCUMENT} OR {sql} !~ {text(_TOKENS)}"
    return f"CAST(CASE WHEN {is_bad} THEN NULL WHEN {shape} IN ('S', 'V') THEN {sql} END AS json)"


def printable(sql: str) -> str:
    """Gives NULL for a stored jsonb whose text could be too long for PostgreSQL. A short number can print very long."""
    huge = f"strict $.**{{0 to {MAX_NESTING}}} ? (@ > 1e400 || @ < -1e400)"
    is_odd = f"{sql} @? 'strict $.**{{{MAX_NESTING + 1}}}' OR {sql} @? '{huge}'"
    # The empty path undoes compression, which would hide the size.
    return (
        f"CASE WHEN pg_column_size({sql} #> '{{}}') > {_LARGEST_JSONB} THEN NULL WHEN {is_odd} THEN NULL ELSE {sql} END"
    )
