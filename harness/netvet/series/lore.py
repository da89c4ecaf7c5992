"""A series from lore.kernel.org, or another public-inbox archive."""

import os
from urllib.parse import quote, unquote, urlsplit

from netvet.errors import InputError
from netvet.model.series import Series
from netvet.series import assemble, downloads, limits, mime, web
from netvet.series.mail import read_mails

DEFAULT_ROOT = "https://lore.kernel.org"
#: lore, and the redirectors to it that `Link:` trailers use.
HOSTS = ("lore.kernel.org", "lkml.kernel.org", "patch.msgid.link", "msgid.link")


def service_root() -> str:
    return (os.environ.get("NETVET_LORE_URL") or DEFAULT_ROOT).rstrip("/")


def load_url(url: str, revision: int | None) -> Series:
    parts = urlsplit(url)
    steps = [step for step in parts.path.split("/") if step]
    at = next((at for at, step in enumerate(steps) if "@" in unquote(step)), None)
    if at is None:
        raise InputError(
            f"{url} is neither a lore link with a Message-ID nor a link to a Patchwork series, "
            "patch or cover letter. Download the patches and give netvet the file"
        )
    if parts.hostname in HOSTS or url.startswith(service_root() + "/"):
        root = service_root()
    else:
        root = "/".join([f"{parts.scheme}://{parts.netloc}", *steps[: max(at - 1, 0)]])
    inbox = steps[at - 1] if at and steps[at - 1] not in ("r", "all") else None
    return load(root, inbox, unquote(steps[at]).strip("<>"), url, revision)


def load(root: str, inbox: str | None, message_id: str, name: str, revision: int | None) -> Series:
    def parse(data: bytes) -> Series:
        mails = read_mails(data, name)
        if not any(mail.message_id == message_id for mail in mails):
            raise web.unavailable(f"{root} sent a thread without {message_id} in it")
        return assemble.from_heap(mails, name, revision=revision, message_id=message_id)

    return downloads.cached(f"{root} {message_id}", lambda: _thread(root, inbox, message_id), parse)


def _thread(root: str, inbox: str | None, message_id: str) -> bytes:
    quoted = quote(message_id, safe="@", errors="replace")
    try:
        try:
            answer = web.fetch(f"{root}/all/{quoted}/t.mbox.gz")
        except web.NotFound:
            # `all` does not index every list; the root redirects to the one that has the mail.
            page = (
                f"{root}/{inbox}/{quoted}/" if inbox else web.fetch(f"{root}/{quoted}/", "HEAD").url
            )
            answer = web.fetch(f"{page.rstrip('/')}/t.mbox.gz")
    except web.NotFound as error:
        raise InputError(
            f"{root} has no message {message_id}; check the id, or wait if it was only just sent"
        ) from error
    # A proxy may have unpacked it.
    if not answer.body.startswith(limits.GZIP_MAGIC) and not mime.SEPARATOR.match(answer.body):
        raise web.unavailable(f"{answer.url} did not answer with an mbox")
    return limits.unpack(answer.body, answer.url)
