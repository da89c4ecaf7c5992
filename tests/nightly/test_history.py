import io
import re
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
from typer.testing import CliRunner

from netvet.cli.commands import app
from netvet.errors import InputError
from netvet.host.progress import Progress
from netvet.nightly.history.command import show_history
from netvet.nightly.history.store import Store
from nightly.stored import fill, made_up_night
from running import eventually


@pytest.fixture
def store(tmp_path, progress):
    return fill(tmp_path / "history", 8, progress)


def shown(store):
    return "\n".join(show_history(store.root, None, 14, Progress(io.StringIO())))


def test_the_command_prints_trends_and_writes_a_site_whose_links_hold(store, tmp_path):
    site = tmp_path / "site"
    done = CliRunner().invoke(app, ["history", f"--history={store.root}", f"--site={site}"])
    assert done.exit_code == 0, done.exception
    assert re.search(r" 5  2026-01-06  \w{12}  fail +packet_cost new", done.stdout)
    assert "packet_cost threads=1: flaky in 25% of 8 nights; 2 of 24 boots failed" in done.stdout
    assert "Recovered: regression of rtt_p50 in packet_cost threads=2" in done.stdout
    page = (site / "index.html").read_text()
    links = set(re.findall(r'href="([^"]*)"', page))
    assert len(links) == 8 and all((site / link).exists() for link in links)
    assert page.count("<polyline") == 60


def test_a_lost_damaged_or_foreign_index_is_made_again(store):
    whole, index = shown(store), store.root / "index.sqlite"
    index.unlink()
    assert shown(store) == whole
    with closing(sqlite3.connect(index)) as database:
        database.executescript("DELETE FROM points; PRAGMA user_version = 99")
    assert shown(store) == whole
    for content in (index.read_bytes()[:5000], b"no database" * 100):
        index.write_bytes(content)
        assert shown(store) == whole


def test_a_damaged_night_costs_only_itself(store, progress):
    shown(store)
    (store.folder(8) / "night.json").write_text('{"format": 1, "numb')
    assert store.latest().number == 7 and "damaged" in progress.notes[0]
    assert "of 7 nights" in shown(store)


def test_retention_spares_the_evidence_of_a_failure(store):
    store.prune(made_up_night(7), keep_nights=3, keep_logs=1)
    assert store.numbers() == [5, 6, 7, 8]
    assert [n for n in store.numbers() if (store.folder(n) / "logs").exists()] == [5, 8]
    assert "of 4 nights" in shown(store)


def test_a_second_night_waits_for_the_first(store):
    said, seen = io.StringIO(), []
    other = Store(store.root, Progress(said))

    def second():
        with other.turn():
            seen.append(other.latest().number)

    thread = threading.Thread(target=second)
    with store.turn() as draft:
        thread.start()
        eventually(lambda: "Waiting" in said.getvalue())
        store.add(made_up_night(9), draft)
    thread.join()
    assert seen == [9]


def test_other_peoples_folders_and_later_formats_are_refused(store, tmp_path, progress):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="is no history"):
        Store(tmp_path, progress, create=True)
    with pytest.raises(InputError, match="holds no history"):
        Store(tmp_path / "absent", progress)
    with pytest.raises(InputError, match="would be lost"):
        show_history(store.root, tmp_path, 1, progress)
    shutil.rmtree(store.root / "nights")
    with pytest.raises(InputError, match="no night yet"):
        shown(store)
    (store.root / "history.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade netvet"):
        shown(store)
