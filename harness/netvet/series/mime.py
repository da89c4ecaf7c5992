"""What the `email` package leaves to its caller: mbox separators, charsets and format=flowed."""

import codecs
import email.policy
import re
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from typing import Any

from netvet.series import limits
from netvet.series.diff import find_diff

#: Not every writer escapes a body line that starts with `From `, so a separator also needs a time
#: of day (or nothing at all) and a header after it.
SEPARATOR = re.compile(
    rb"^(From (?:[^\n]{0,200}\d:\d\d[^\n]{0,60}|\S{0,200}\r?))\n(?=>?From |[!-9;-~]{1,80}:)", re.M
)
HEADER_LINE = re.compile(rb"[!-9;-~]{1,80}:")
#: git format-patch and Patchwork leave `From ` lines as they are.
UNESCAPED = re.compile(rb"From (patchwork|[0-9a-f]{40,64}) ")


class _Policy(email.policy.Compat32):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        # The standard library takes quadratic time over a header's parameters.
        return super().header_fetch_parse(name, value[:1000])


def starts_like_mail(data: bytes) -> bool:
    head = re.split(rb"\n\r?\n", data[: limits.MAX_HEADER_BYTES].lstrip(), maxsplit=1)[0]
    if SEPARATOR.match(head):
        return True
    return bool(HEADER_LINE.match(head) and re.search(rb"^(subject|from):", head, re.I | re.M))


def split_mbox(data: bytes, origin: str) -> list[bytes]:
    """Each message without its separator. Text before the first separator is one too."""
    first, *rest = SEPARATOR.split(data, maxsplit=limits.MAX_MESSAGES + 1)
    limits.check_count(len(rest) // 2, origin)
    messages = [first] + [
        message if UNESCAPED.match(separator) else re.sub(rb"(?m)^>(>*From )", rb"\1", message)
        for separator, message in zip(rest[::2], rest[1::2], strict=True)
    ]
    return [message.lstrip(b"\r\n") for message in messages if message.strip()]


def parse_message(raw: bytes, origin: str) -> Message:
    if raw.partition(b"\n")[0].endswith(b"\r"):
        raw = raw.replace(b"\r\n", b"\n")
    head = raw.partition(b"\n\n")[0]
    limits.check_size(len(head), f"a mail header in {origin}", limits.MAX_HEADER_BYTES)
    return email.message_from_bytes(raw, policy=_Policy())


def to_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeError:
        return data.decode("cp1252", errors="replace")


def header(message: Message, name: str) -> str:
    """Decoded and on one line; empty where there is none."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name), "")
    return decode_words(to_text(_to_utf8(raw.encode("ascii", "surrogateescape"), message)))


def decode_words(text: str) -> str:
    """Undoes RFC 2047's `=?utf-8?q?...?=`, and drops what could drive a terminal."""
    if "=?" in text:
        with suppress(UnicodeError):
            # As a subject, which has no grammar to break. The time is quadratic in the length.
            text = email.policy.default.header_factory("subject", " ".join(text.split())[:20_000])
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def leaves(message: Message) -> Iterator[Message]:
    """The parts that could hold a patch. A forwarded mail is one part."""
    if message.get_content_maintype() != "multipart" or not message.is_multipart():
        yield message
        return
    parts = [part for part in message.get_payload() if isinstance(part, Message)]
    if message.get_content_subtype() == "alternative":
        parts = [part for part in parts if part.get_content_type() != "text/html"][:1] or parts
    for part in parts:
        yield from leaves(part)


def content(part: Message, origin: str) -> bytes:
    """In UTF-8 where the charset is known, and with Unix line ends."""
    payload = part.get_payload(decode=True)
    data = payload if isinstance(payload, bytes) else b""
    if data.startswith(limits.GZIP_MAGIC):
        data = limits.unpack(data, f"an attachment in {origin}", limits.MAX_BYTES // 16)
    data = _to_utf8(data, part).removeprefix(codecs.BOM_UTF8)
    if data.partition(b"\n")[0].endswith(b"\r") and data.count(b"\r\n") == data.count(b"\n"):
        data = data.replace(b"\r\n", b"\n")
    if str(part.get_param("format")).lower() == "flowed" and _is_stuffed(data):
        data = _unflow(data, delete_space=str(part.get_param("delsp")).lower() == "yes")
    return data


def _to_utf8(data: bytes, part: Message) -> bytes:
    with suppress(LookupError, ValueError, TypeError):
        name = codecs.lookup(part.get_content_charset("utf-8")).name
        # Mailers often put their own default label on text that is UTF-8 already.
        is_utf8 = data.decode(errors="ignore").encode() == data
        if not is_utf8 or name.startswith(("utf-16", "utf-32", "utf-7", "iso2022")):
            return data.decode(name).encode()
    return data


def _is_stuffed(data: bytes) -> bool:
    """format=flowed doubles a leading space, but some mailers declare it and do nothing."""
    return not re.search(rb"^ [^ \n]", data[find_diff(data) or 0 :], re.M)


def _unflow(data: bytes, *, delete_space: bool) -> bytes:
    """Takes away each line's stuffed space, and joins a line that ends in a space to the next."""
    unstuffed = re.sub(rb"(?m)^ ", b"", data)
    return re.sub(rb"(?m)^(?!-- $)(.+) \n", rb"\1" if delete_space else rb"\1 ", unstuffed)
