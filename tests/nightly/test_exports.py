"""KCIDB, NIPA, and a Patchwork and a webhook that a server on loopback plays."""

import json
import os
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from kcidb_io.schema import V5_3
from typer.testing import CliRunner

from netvet.cli.commands import app
from netvet.errors import InputError
from netvet.model.night import Carried
from netvet.nightly.post import post_night, take_secrets
from netvet.nightly.settings import Settings
from nightly.stored import made_up_night
from nightly.world import says
from standin import snapshot


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, json.dumps(self.server.pages[self.path]).encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, self.headers["Authorization"], body))
        if self.server.status:
            self.answer(self.server.status, b"")

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def service(monkeypatch, retry_waits):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.posts, server.status = {}, [], 201
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("NETVET_PATCHWORK_URL", server.url)
        monkeypatch.setenv("NETVET_PATCHWORK_TOKEN", "hush-patchwork")
        monkeypatch.setenv("NETVET_WEBHOOK_URL", f"{server.url}/hush-path")
        monkeypatch.setenv("NETVET_WEBHOOK_TOKEN", "hush-hook")
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def test_nipas_newest_branch_is_tested_and_published(world, service):
    def branch(name, date, ref):
        return {"branch": name, "date": date, "base": None, "url": f"file://{world.remote} {ref}"}

    service.pages["/branches.json"] = [
        branch("net-next-2026-05-02--03-00", "2026-05-02T03:00:00+00:00", "main"),
        branch("net-next-2026-05-02--00-00", "2026-05-02T00:00:00+00:00", "deleted"),
    ]
    settings = {"branches": f"{service.url}/branches.json", "url": "https://ci.example.org/n/"}
    world.night(**settings)
    V5_3.validate_exactly(world.stored("kcidb.json"))
    world.push(says("slow", "cost=30"))
    service.pages["/branches.json"].append(
        branch("net-next-2026-05-02--06-00", "2026-05-02T06:00:00+00:00", "main")
    )
    world.night(**settings, bisect_minutes=0)

    listed = json.loads((world.history / "results.json").read_text())
    assert len({entry["url"] for entry in listed}) == 2
    run = json.loads((world.history / listed[1]["url"].removeprefix(settings["url"])).read_text())
    assert run["branch"] == listed[1]["branch"] == "net-next-2026-05-02--06-00"
    assert {each["test"]: each["result"] for each in run["results"]} == {
        "verdict": "fail",
        "packet-cost-path-veth": "fail",
    }
    submission = V5_3.validate_exactly(world.stored("kcidb.json"))
    tests = {test["path"]: test for test in submission["tests"]}
    assert tests["netvet.packet_cost.path-veth"]["status"] == "FAIL"
    assert tests["netvet.packet_cost.path-veth.instructions_per_packet"]["number"]["value"] == 1030

    world.push({"drivers/bug.c": "int (;\n"})
    world.night(**settings, bisect_minutes=0)
    submission = V5_3.validate_exactly(world.stored("kcidb.json"))
    assert (submission["builds"][0]["status"], submission["tests"]) == ("FAIL", [])


def nipa_list(world):
    return json.loads((world.history / "results.json").read_text())


def test_each_night_of_one_branch_has_its_own_key_which_ends_in_a_date(world):
    for _ in range(2):
        world.push_notes()
        world.night()
    keys = {entry["branch"]: entry["url"] for entry in nipa_list(world)}
    assert len(keys) == 2
    for key, url in keys.items():
        run = json.loads((world.history / url).read_text())
        date = datetime.strptime(key[-17:] + "Z", "%Y-%m-%d--%H-%M%z")
        assert run["branch"] == key
        assert date == datetime.fromisoformat(run["start"]).replace(second=0)


@pytest.fixture
def nipas_night(world, tmp_path):
    def night(name):
        entry = {"branch": name, "date": "2026-05-02T00:00Z", "url": f"file://{world.remote} main"}
        (tmp_path / "branches.json").write_text(json.dumps([entry]))
        world.push_notes()
        world.night(branches=str(tmp_path / "branches.json"))

    return night


@pytest.fixture
def listed_while_running(world, monkeypatch):
    seen, open_rounds = [], world.open_rounds

    def look(*args):
        exists = (world.history / "results.json").exists()
        seen[:] = [(e["branch"], bool(e["url"])) for e in nipa_list(world)] if exists else []
        return open_rounds(*args)

    monkeypatch.setattr(world, "open_rounds", look)
    return seen


def test_nipa_sees_that_its_branch_is_being_tested(world, nipas_night, listed_while_running):
    nipas_night("first")
    assert listed_while_running == [("first", False)]
    nipas_night("second")
    assert listed_while_running == [("first", True), ("second", False)]
    nipas_night("second")
    assert listed_while_running == [("first", True), ("second", True)]
    assert [entry["url"][-6:] for entry in nipa_list(world)] == ["1.json", "3.json"]


def test_but_no_branch_that_it_does_not_know(world, listed_while_running):
    world.night()
    world.push_notes()
    world.night()
    assert [finished for _, finished in listed_while_running] == [True]


def test_an_interrupted_night_is_not_left_running(world, nipas_night, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    nipas_night("first")
    monkeypatch.setattr(world, "open_rounds", interrupt)
    with pytest.raises(KeyboardInterrupt):
        nipas_night("second")
    assert [entry["branch"] for entry in nipa_list(world)] == ["first"]


def test_a_refused_webhook_is_exit_3_and_its_secrets_go_nowhere_else(world, service):
    service.status = 403
    options = ["--base", str(world.remote), "-k", "packet_cost and veth", "--webhook"]
    done = CliRunner().invoke(app, ["nightly", *options, "--history", str(world.history)])
    assert (done.exit_code, "HTTP 403" in done.output) == (3, True), done.exception
    [(path, authorization, body)] = service.posts
    assert (path, authorization) == ("/hush-path", "Bearer hush-hook")
    assert (body["night"]["verdict"], body["night"]["commit"]) == ("pass", world.tip)
    assert "hush" not in done.output + str(dict(os.environ))
    assert not any(b"hush" in content for content in snapshot(world.history).values())


@pytest.mark.parametrize(("status", "posts"), [(307, 1), (503, 3)])
def test_a_webhook_is_retried_but_not_redirected(service, status, posts):
    service.status, settings = status, Settings(webhook=True)
    [problem] = post_night(made_up_night(1), settings, take_secrets(settings))
    assert (len(service.posts), f"HTTP {status}" in problem) == (posts, True)


def test_a_webhook_that_hangs_up_is_named_in_no_message_or_log(service, caplog):
    service.status, settings = None, Settings(webhook=True)
    [problem] = post_night(made_up_night(1), settings, take_secrets(settings))
    assert (len(service.posts), "hush" in problem + caplog.text) == (3, False)


def test_each_patch_of_a_patchwork_series_gets_a_check(service):
    patches = [{"id": number, "name": "x", "msgid": "<x>"} for number in (71, 72)]
    listing = {"id": 7, "version": 1, "total": 2, "received_all": True, "patches": patches}
    service.pages["/api/1.2/series/7/"] = listing
    names = ["patchwork:7", f"{service.url}/another/series/8/", "veth-bql"]
    series = [Carried(name=n, status="fails", message="slower", folder="series/1") for n in names]
    settings = Settings(patchwork=True, series=names, url="https://ci.example.org")
    night = made_up_night(1).model_copy(update={"series": series})
    assert post_night(night, settings, take_secrets(settings)) == []
    assert [post[:2] for post in service.posts] == [
        (f"/api/1.2/patches/{number}/checks/", "Token hush-patchwork") for number in (71, 72)
    ]
    check = service.posts[0][2]
    assert (check["state"], check["context"]) == ("fail", "netvet")
    assert check["target_url"] == "https://ci.example.org/nights/000001/series/1/report.html"
    with pytest.raises(InputError, match="NETVET_PATCHWORK_TOKEN"):
        take_secrets(settings)
