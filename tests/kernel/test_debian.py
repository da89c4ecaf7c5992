"""`debian:X.Y` with real apt and gpg, against a mirror and a kernel.org on loopback."""

import functools
import hashlib
import http.server
import os
import subprocess
import tarfile
import threading

import pytest

from netvet.errors import InputError, MachineError
from netvet.kernel import apt
from netvet.kernel.bases import open_base
from standin import FILES, write_tree


def sh(script, cwd):
    subprocess.run(["sh", "-ec", script], cwd=cwd, check=True, capture_output=True)


def pack(folder, tarball, origin):
    tarball.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(tarball, "w:xz") as archive:
        archive.add(write_tree(folder, FILES | {"origin": origin}), "linux")


def listed(path):
    return hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_size


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    root = tmp_path_factory.mktemp("mirror")
    index = ""
    for release in ("7.2.9", "7.2.12"):
        fields = f"Package: linux-source-7.2\nVersion: {release}-1\nArchitecture: all\n"
        write_tree(root / release, {"DEBIAN/control": fields})
        pack(root / "tree", root / release / "usr/src/linux-source-7.2.tar.xz", f"debian {release}")
        sh(f"chmod 755 {release}/DEBIAN; dpkg-deb -b {release} {release}.deb", root)
        index += "{}Filename: {}.deb\nSHA256: {}\nSize: {}\n\n".format(
            fields, release, *listed(root / f"{release}.deb")
        )
    name = "main/binary-all/Packages"
    for suite in ("signed", "unsigned"):
        folder = write_tree(root / "dists" / suite, {name: index})
        (folder / "Release").write_text(
            f"Suite: {suite}\nDate: Thu, 01 Jan 2026 00:00:00 UTC\nArchitectures: all\n"
            "Components: main\nSHA256:\n {} {} {}\n".format(*listed(folder / name), name)
        )
    sh(
        """export GNUPGHOME=$(mktemp -d); trap 'gpgconf --kill all; rm -r $GNUPGHOME' EXIT
        gpg --batch --passphrase '' --quick-generate-key mirror@example.org ed25519 sign never
        gpg --export > key.gpg
        gpg --clearsign -o dists/signed/InRelease dists/signed/Release""",
        root,
    )
    sums = ""
    for release in ("7.2.3", "7.2.4"):
        tarball = root / f"v7.x/linux-{release}.tar.xz"
        pack(root / "tree", tarball, f"kernel.org {release}")
        sums += f"{listed(tarball)[0] if release == '7.2.3' else '0' * 64}  {tarball.name}\n"
    (root / "v7.x/sha256sums.asc").write_text(sums)

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Quiet, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield root, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def use_suites(served, private_cache, tmp_path, monkeypatch):
    root, url = served
    monkeypatch.setenv("NETVET_KERNEL_ORG_URL", url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # pytest's folders are closed to the user that root's apt would switch to.
    (tmp_path / "apt.conf").write_text(
        'APT::Sandbox::User "root";\nAcquire::http::Proxy::127.0.0.1 "DIRECT";\n'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setattr(apt, "KEYRING", root / "key.gpg")
    return lambda *names: monkeypatch.setattr(
        apt, "suites", lambda: [apt.Suite(url, name) for name in names]
    )


@pytest.mark.parametrize(
    ("version", "origin", "note"),
    [
        ("7.2", "debian 7.2.12", None),
        ("7.2.9", "debian 7.2.9", None),
        ("7.2.3", "kernel.org 7.2.3", "using kernel.org's 7.2.3"),
        ("7.2.1", "debian 7.2.9", "using Debian's nearest release, 7.2.9"),
    ],
)
def test_which_source_stands_for_a_name(use_suites, progress, version, origin, note):
    use_suites("signed")
    base = open_base(f"debian:{version}", progress)
    assert base.read("origin").data.decode() == origin
    assert base.info.spec == f"debian:{origin.split()[1]}"
    assert [note in said for said in progress.notes] == ([True] if note else [])
    use_suites("absent")
    assert open_base(f"debian:{version}", progress).info == base.info


def test_an_outage_falls_back_on_the_last_answer(use_suites, progress, private_cache):
    use_suites("absent", "signed")
    base = open_base("debian:7.2", progress)
    os.utime(private_cache / "sources/latest-7.2", (0, 0), follow_symlinks=False)
    use_suites("absent")
    assert open_base("debian:7.2", progress).info == base.info
    assert "Using the cached" in progress.notes[0]


def test_an_unsigned_suite_is_refused(use_suites, progress):
    use_suites("unsigned")
    with pytest.raises(MachineError, match="not signed"):
        open_base("debian:7.2", progress)


def test_a_download_that_fails_its_checksum_is_refused(use_suites, progress):
    use_suites()
    with pytest.raises(MachineError, match="checksum"):
        open_base("debian:7.2.4", progress)


@pytest.mark.parametrize("version", ["9.99", "9.99.1"])
def test_an_unknown_version_lists_the_known(use_suites, progress, version):
    use_suites("signed")
    with pytest.raises(InputError, match=r"Debian offers 7\.2$"):
        open_base(f"debian:{version}", progress)
