"""Reads adult.data, which has no header and a space after each comma, and writes the file that the policy names."""

from pathlib import Path

import pyarrow as pa
import pyarrow.csv as csv
import pyarrow.parquet as pq

from examples import uci
from hushql import DataError

URL = "https://archive.ics.uci.edu/static/public/2/adult.zip"
MEMBER = "adult.data"

_SCHEMA = pa.schema(
    {
        "age": pa.int32(),
        "workclass": pa.string(),
        "fnlwgt": pa.int32(),
        "education": pa.string(),
        "education_num": pa.int32(),
        "marital_status": pa.string(),
        "occupation": pa.string(),
        "relationship": pa.string(),
        "race": pa.string(),
        "sex": pa.string(),
        "capital_gain": pa.int32(),
        "capital_loss": pa.int32(),
        "hours_per_week": pa.int32(),
        "native_country": pa.string(),
        "income": pa.string(),
    }
)


def read(path: Path) -> pa.Table:
    content = uci.read(path, MEMBER).replace(b", ", b",")
    try:
        return csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=_SCHEMA.names),
            convert_options=csv.ConvertOptions(column_types=_SCHEMA, null_values=["?"], strings_can_be_null=True),
        )
    except pa.ArrowInvalid:
        raise DataError(f"{path} is not adult.data, which has {len(_SCHEMA)} fields a line and no header.") from None


def write(people: pa.Table, folder: Path) -> None:
    pq.write_table(people, folder / "adult.parquet")
