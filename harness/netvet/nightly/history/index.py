"""The SQLite index. It holds nothing that the nights do not, so it can always be made again."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from netvet.host.cache import locked
from netvet.host.progress import Progress
from netvet.model.night import Night
from netvet.nightly.history.store import Store
from netvet.report.text import one_line

INDEX_FILE = "index.sqlite"
_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE nights (
    number INTEGER PRIMARY KEY, stamp, started, tree, branch, commit_id, verdict, summary
);
CREATE TABLE cells (night INTEGER, scenario, label, status, passed, failed, lost);
CREATE TABLE points (night INTEGER, label, metric, unit, better, value, previous, finding);
CREATE INDEX cells_by_night ON cells (night);
CREATE INDEX points_by_night ON points (night);
PRAGMA user_version = {_VERSION};
COMMIT;
"""


@contextmanager
def open_index(
    store: Store, progress: Progress, *, rebuild: bool = False
) -> Iterator[sqlite3.Connection]:
    """Brought up to date with the nights, and kept so until the block ends."""
    if not store.writable:
        with closing(_connect(":memory:", store)) as index:
            yield index
        return
    path = store.root / INDEX_FILE
    with locked(store.root / ".index", progress, "reading this history"):
        if rebuild:
            path.unlink(missing_ok=True)
        try:
            index = _connect(str(path), store)
        except sqlite3.DatabaseError:
            progress.say(f"{path} cannot be used, and is made again from the nights.")
            path.unlink(missing_ok=True)
            index = _connect(str(path), store)
        with closing(index):
            yield index


def _connect(path: str, store: Store) -> sqlite3.Connection:
    index = sqlite3.connect(path)
    try:
        # On an index of another version this fails, as its tables exist.
        if index.execute("PRAGMA user_version").fetchone() != (_VERSION,):
            index.executescript(_SCHEMA)
        if index.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError
        with index:
            _catch_up(index, store)
    except sqlite3.DatabaseError:
        index.close()
        raise
    return index


def _catch_up(index: sqlite3.Connection, store: Store) -> None:
    # With its stamp, as a night that was deleted by hand leaves its number to the next.
    stored = {(number, store.stamp(number)) for number in store.numbers()}
    indexed = set(index.execute("SELECT number, stamp FROM nights"))
    gone = [(number,) for number, _ in indexed - stored]
    index.executemany("DELETE FROM nights WHERE number = ?", gone)
    index.executemany("DELETE FROM cells WHERE night = ?", gone)
    index.executemany("DELETE FROM points WHERE night = ?", gone)
    for number, stamp in sorted(stored - indexed):
        if night := store.read(number):
            _insert(index, number, stamp, night)


def _insert(index: sqlite3.Connection, number: int, stamp: int, night: Night) -> None:
    texts = (night.started, night.tree, night.branch, night.commit, night.verdict, night.summary)
    index.execute(
        "INSERT INTO nights VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (number, stamp, *map(one_line, texts))
    )
    index.executemany(
        "INSERT INTO cells VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(number, c.scenario, c.label, c.status, c.passed, c.failed, c.lost) for c in night.cells],
    )
    found = {(case.label, f.metric): f.status for f in night.findings for case in f.cases}
    index.executemany(
        "INSERT INTO points VALUES (:night, :label, :metric, :unit, :better, :value, :previous, "
        ":finding)",
        [
            dict(p, night=number, label=p.label, finding=found.get((p.label, p.metric)))
            for p in night.points
        ],
    )
