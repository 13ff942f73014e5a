"""Gets a data set's file: from a path, out of a zip, or from the UCI Machine Learning Repository."""

import io
import sys
import zipfile
import zlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from hushql import DataError

_TIMEOUT = 60


def download(url: str, member: str, folder: Path) -> Path:
    """`member` of the zip at `url`, kept in `folder`. It is fetched once, and a failure leaves nothing behind."""
    target = folder / member
    if target.is_file():
        return target
    print(f"Downloading {url}", file=sys.stderr)
    try:
        with urlopen(url, timeout=_TIMEOUT) as response:
            content = _unzipped(response.read(), member)
    except (OSError, HTTPException, ValueError) as error:
        raise DataError(f"Cannot download {url}: {error}. Fetch it another way, and give its path.") from None
    unfinished = target.with_name(member + ".partial")
    unfinished.write_bytes(content)
    return unfinished.replace(target)


def read(path: Path, member: str) -> bytes:
    """The file's content, or that of its `member` if it is a .zip."""
    try:
        return _unzipped(path.read_bytes(), member) if path.suffix.lower() == ".zip" else path.read_bytes()
    except OSError as error:
        raise DataError(
            f"Cannot read {path}: {error.strerror}. Name the data's file, or none to download it."
        ) from None
    except ValueError as error:
        raise DataError(f"Cannot read {path}: {error}.") from None


def _unzipped(content: bytes, member: str) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return archive.read(member)
    except (zipfile.BadZipFile, zlib.error):
        raise ValueError("it is not a zip file, or is damaged") from None
    except KeyError:
        raise ValueError(f"the zip does not hold {member}") from None
