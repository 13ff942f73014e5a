"""What to write in place of a function that is not supported."""

from collections.abc import Iterable
from difflib import get_close_matches

from sqlglot.dialects.duckdb import DuckDB

_ADVICE = {
    "repeat lpad rpad format printf": "Its result could be of any size. Use || or concat, or right('00' || n, 2).",
    "random uuid gen_random_uuid": "A query must give each person's rows the same result each time.",
    "date_sub datesub timestampdiff timediff months_between": "Use date_diff('day', start, end), or age(end, start).",
    "date_add dateadd add_months timestampadd": "Write day + INTERVAL 3 MONTH.",
    "to_days to_hours to_minutes to_seconds to_months to_years": "Write INTERVAL (n) DAY, or another unit.",
    "strptime try_strptime to_date": "Use CAST(text AS DATE) for text such as '2025-01-31', or make_date.",
    "to_timestamp from_unixtime": "Write TIMESTAMPTZ '1970-01-01 00:00Z' + INTERVAL (seconds) SECOND.",
    "epoch_ms unix_timestamp": "Use epoch(time), which gives seconds.",
    "date_bin": "Use time_bucket, which takes the same arguments.",
    "date_format format_date": "Use strftime or to_char.",
    "convert_timezone convert_tz from_utc_timestamp": "Write time AT TIME ZONE 'Europe/Paris'.",
    "list array_agg histogram": "Group by the value and count instead.",
    "generate_series range unnest": "Lists are not supported. For a row of each value, put generate_series in FROM.",
    "json_value json_query": "Use x->>'$.path' for text, or x->'$.path' for JSON.",
    "json_array_length jsonb_array_length": "Test for an element instead: json_exists(x, '$[2]') means at least three.",
    "json_keys json_each jsonb_each json_object_keys": "Name each key, as in x->>'plan'.",
    "concat_ws": "Use concat or ||.",
    "nvl isnull": "Use coalesce.",
    "iif iff": "Use IF or CASE.",
    "safe_divide div0": "Use /, which gives NULL for a division by zero.",
    "try": "Leave it out: here an operation that would fail gives NULL.",
}
_BY_NAME = {name: advice for names, advice in _ADVICE.items() for name in names.split()}
_LIKENESS = 0.8
"""A name that is this like a function's is taken for a misspelling of it."""


def advice_for(name: str, supported: Iterable[str]) -> str:
    if name in _BY_NAME:
        return _BY_NAME[name]
    # A function that SQL does have is no misspelling, however like another it looks.
    is_real = name.upper() in DuckDB.Parser.FUNCTIONS
    close = [] if is_real else get_close_matches(name, list(supported), 1, _LIKENESS)
    return f"Did you mean {close[0]}?" if close else "docs/sql.md lists those that are."
