"""lore and Patchwork, played by a server on loopback."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from netvet.errors import InputError, MachineError
from netvet.host import http
from netvet.series import downloads, limits
from netvet.series.load import load_series
from series.postbag import BASE, body, diff, mail, origins, posting, subjects

ID = "v1-0@example.org"
THREAD = f"/all/{ID}/t.mbox.gz"
SILENCE = object()


class Handler(BaseHTTPRequestHandler):
    """A path's answer is a body, (status, headers, body), or a list of them to give in turn."""

    def do_GET(self):
        self.server.asked.append((self.path, self.headers["User-Agent"]))
        answer = self.server.answers.get(self.path, (404, {}, b""))
        if isinstance(answer, list):
            answer = answer.pop(0)
        if answer is SILENCE:
            self.rfile.read()
            return
        status, headers, data = answer if isinstance(answer, tuple) else (200, {}, answer)
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def service(monkeypatch, retry_waits):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.asked, server.waits = {}, [], retry_waits
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NETVET_LORE_URL", server.url)
        monkeypatch.setenv("NETVET_PATCHWORK_URL", server.url + "/")
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def packed(*mails):
    return gzip.compress("".join(mails).encode())


def as_json(value):
    return json.dumps(value).encode()


@pytest.mark.parametrize("spec", [ID, f"<{ID}>", "{}/netdev/v1-0%40example.org/T/#u"])
def test_lore_gives_the_revision_that_was_named(service, spec):
    service.answers[THREAD] = packed(*posting(1), *posting(2, parent="v1-0"))
    series = load_series(spec.format(service.url))
    assert (origins(series), series.remote) == (["v1"] * 3, True)
    assert "left out v2" in series.notes[0]
    assert service.asked[0][1].startswith("netvet/")
    assert load_series(ID, revision=2).version == 2


def test_the_id_of_a_reply_on_a_list_outside_all(service):
    reply = mail("Re: [PATCH v1 1/3] step 1", "Fine.", id="a/b", parent="v1-1")
    page = "/other/a%2Fb@example.org/"
    service.answers = {
        "/a%2Fb@example.org/": (302, {"Location": page}, b""),
        page: b"",
        page + "t.mbox.gz": packed(*posting(1), *posting(2), reply),
    }
    assert load_series("a/b@example.org").version == 1


def test_retries_honour_retry_after(service, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUTS", (5, 0.3))
    cut_short = (200, {"Content-Length": 99}, b"")
    service.answers[THREAD] = [(429, {"Retry-After": 7}, b""), cut_short, SILENCE]
    service.answers[THREAD].append(packed(*posting()))
    assert len(load_series(ID).patches) == 3
    assert service.waits == [7, 1, 2]


def test_a_body_that_breaks_off_counts_among_the_four_tries(service):
    service.answers[THREAD] = [(503, {}, b""), (200, {"Content-Length": 99}, b"")] * 3
    with pytest.raises(MachineError, match="after 4 tries: IncompleteRead"):
        load_series(ID)
    assert len(service.asked) == 4


def test_a_link_that_is_no_url(service):
    with pytest.raises(InputError, match="not a valid URL"):
        load_series(f"http://127.0.0.1:port/list/{ID}/")


def test_a_service_that_speaks_no_tls_is_not_tried_again(service):
    with pytest.raises(MachineError, match="TLS failed"):
        load_series(f"{service.url.replace('http:', 'https:')}/list/{ID}/")
    assert service.waits == []


def test_a_retry_after_that_is_no_time_is_passed_over(service):
    service.answers[THREAD] = [(503, {"Retry-After": "soon"}, b""), packed(*posting())]
    assert len(load_series(ID).patches) == 3


@pytest.mark.parametrize(
    ("answer", "kind", "cause"),
    [
        ((404, {}, b""), InputError, "has no message"),
        (packed(*posting()[:2]), InputError, "2/3, 3/3 are missing"),
        (packed("x" * 20_000), InputError, "once decompressed"),
        (b"x" * 20_000, InputError, "larger than the limit"),
        ((503, {}, b""), MachineError, "after 4 tries: HTTP 503"),
        ((429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, b""), MachineError, "a wait of"),
        (b"<!doctype html>Checking your browser", MachineError, "blocked.*as an mbox"),
        ((403, {}, b""), MachineError, "blocked"),
        (b"Maintenance", MachineError, "did not answer with an mbox"),
        (packed(*posting(2)), MachineError, "a thread without"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_lore_failures(service, monkeypatch, answer, kind, cause):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    service.answers[THREAD] = answer
    with pytest.raises(kind, match=cause):
        load_series(ID)


def test_the_cache(service, monkeypatch):
    service.answers[THREAD] = [packed(*posting()[:2]), packed(*posting())]
    with pytest.raises(InputError, match="incomplete"):
        load_series(ID)
    assert load_series(ID) == load_series(ID)
    assert len(service.asked) == 2

    monkeypatch.setattr(downloads, "FRESH_SECONDS", 0)
    service.answers[THREAD] = (503, {}, b"")
    series = load_series(ID)
    assert series.remote
    assert "using the copy fetched on" in series.notes[0]


def serve_series(service, numbers=(3, 1, 2), in_mbox=(1, 2, 3)):
    def entry(n):
        return {"id": 10 + n, "name": f"[net-next,v2,{n}/3] step", "msgid": f"<v2-{n}@example.org>"}

    mails = posting(2)
    listing = {"id": 7, "version": 2, "total": 3, "received_all": len(numbers) >= 3}
    listing |= {"cover_letter": entry(0), "patches": [entry(n) for n in numbers]}
    lookup = "/api/1.2/patches/?project=p&msgid=v2-1%40example.org"
    member = {"series": [{"id": 7}]}
    service.answers = {
        "/api/1.2/series/7/": as_json(listing),
        "/cover/10/mbox/": mails[0].encode(),
        "/series/7/mbox/": "".join(mails[n] for n in in_mbox).encode(),
        "/api/1.2/covers/10/": as_json(member),
        lookup: (200, {"Link": f'<{lookup}&page=2>; rel="next"'}, as_json([{"series": []}])),
        lookup + "&page=2": as_json([member]),
    }


@pytest.mark.parametrize(
    "spec",
    [
        "patchwork:7",
        "{}/project/p/list/?series=7&state=*",
        "{}/series/7/mbox/",
        "{}/api/1.1/series/7/",
        "{}/cover/10/",
        "{}/project/p/patch/v2-1@example.org/",
    ],
)
def test_patchwork(service, spec):
    serve_series(service)
    series = load_series(spec.format(service.url))
    assert subjects(series) == ["step 1", "step 2", "step 3"]
    assert (series.version, series.base_commit, series.remote) == (2, BASE, True)


@pytest.mark.parametrize(
    ("served", "spec", "kind", "cause"),
    [
        ({"numbers": (1, 3)}, "patchwork:7", InputError, "missing patch 2/3"),
        ({"numbers": (1, 3, 3)}, "patchwork:7", InputError, "missing patch 2/3"),
        ({"in_mbox": (1, 2)}, "patchwork:7", MachineError, "mbox lacks"),
        ({}, "patchwork:8", InputError, "has no series 8"),
        ({}, "patchwork:x", InputError, "takes the number"),
        ({}, "{}/about", InputError, "neither a lore link"),
    ],
)
def test_patchwork_failures(service, served, spec, kind, cause):
    serve_series(service, **served)
    with pytest.raises(kind, match=cause):
        load_series(spec.format(service.url))


@pytest.mark.parametrize("tags", ["net,v3", "net,v3,1/1"])
def test_one_patch_on_patchwork_with_no_cover_letter(service, tags):
    entry = {"id": 5, "name": f"[{tags}] a fix", "msgid": "<a@example.org>"}
    listing = {"id": 7, "version": 3, "total": 1, "received_all": True, "cover_letter": None}
    service.answers["/api/1.2/series/7/"] = as_json({**listing, "patches": [entry]})
    service.answers["/series/7/mbox/"] = mail(entry["name"], body(diff()), id="a").encode()
    series = load_series("patchwork:7")
    assert (series.version, subjects(series)) == (3, ["a fix"])


def test_patchworks_mbox_out_of_order(service):
    serve_series(service, in_mbox=(3, 2, 1))
    assert subjects(load_series("patchwork:7")) == ["step 1", "step 2", "step 3"]


@pytest.mark.parametrize(
    ("number", "version", "count"), [(984880, 13, 3), (830310, 1, 1), (970970, 3, 1)]
)
def test_patchwork_samples(service, shared, number, version, count):
    samples = shared / "samples/patchwork"
    listing = (samples / f"series-{number}.json").read_bytes()
    entries = json.loads(listing)["patches"]
    mbox = ""
    for entry in reversed(entries):
        path = samples / f"patch-{entry['id']}.json"
        text = body(json.loads(path.read_text())["diff"] if path.exists() else diff())
        mbox += mail(entry["name"], text, headers=f"Message-Id: {entry['msgid']}\n")
    service.answers[f"/api/1.2/series/{number}/"] = listing
    service.answers[f"/series/{number}/mbox/"] = mbox.encode()

    series = load_series(f"patchwork:{number}")
    assert (series.version, len(series.patches)) == (version, count)
    assert subjects(series) == [entry["name"].split("] ", 1)[-1] for entry in entries]
