"""How much input is read, and how its bytes are unpacked."""

import codecs
import gzip
import io
import zlib
from pathlib import Path
from typing import BinaryIO

from netvet.errors import InputError

MIB = 1 << 20
MAX_BYTES = 64 * MIB
MAX_MESSAGES = 5000
MAX_HEADER_BYTES = MIB // 4
MAX_MANIFEST_BYTES = MIB // 4

GZIP_MAGIC = b"\x1f\x8b"
OTHER_PACKERS = {b"\xfd7zXZ": "xz", b"BZh9": "bzip2", b"\x28\xb5\x2f\xfd": "zstd", b"PK\3\4": "zip"}


def check_size(size: int, origin: str, limit: int | None = None) -> None:
    limit = limit or MAX_BYTES
    if size > limit:
        raise InputError(f"{origin} is larger than the limit of {limit / MIB:g} MiB")


def check_count(count: int, origin: str) -> None:
    if count > MAX_MESSAGES:
        raise InputError(f"{origin} holds more than the limit of {MAX_MESSAGES} messages")


def read_stream(stream: BinaryIO, origin: str, limit: int | None = None) -> bytes:
    data = stream.read((limit or MAX_BYTES) + 1)
    check_size(len(data), origin, limit)
    return unpack(data, origin, limit)


def read_file(path: Path, limit: int | None = None) -> bytes:
    try:
        check_size(path.stat().st_size, str(path), limit)
        with path.open("rb") as stream:
            return read_stream(stream, str(path), limit)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def unpack(data: bytes, origin: str, limit: int | None = None) -> bytes:
    """Undoes gzip, and what an editor or a Windows shell does to a whole file."""
    if data.startswith(GZIP_MAGIC):
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
                data = stream.read((limit or MAX_BYTES) + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{origin} is a damaged gzip file: {error}") from error
        check_size(len(data), f"{origin}, once decompressed,", limit)
    for magic, packer in OTHER_PACKERS.items():
        if data.startswith(magic):
            raise InputError(f"{origin} is packed with {packer}; unpack it first")
    if data[257:263] in (b"ustar\0", b"ustar "):
        raise InputError(f"{origin} is a tar archive; unpack it and name the folder")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            data = data.decode("utf-16").encode()
        except UnicodeError as error:
            raise InputError(f"{origin} is damaged UTF-16: {error}") from error
    data = data.removeprefix(codecs.BOM_UTF8)
    return data if b"\n" in data else data.replace(b"\r", b"\n")
