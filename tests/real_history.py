"""Git histories made without a checkout, on the real 7.2 source or on any other repository.

history = linux_history(linux)
slow = history.plant(history.base, *VETH_XMIT, nops(100))
first, second = history.line(history.base, [("docs", {"README": "x"}), ("veth: slow", slow)])
"""

import os
import shutil
import subprocess

from netvet.host.cache import entry
from netvet.host.paths import cache_dir
from netvet.host.progress import Progress
from netvet.kernel.apply import apply_patches
from netvet.kernel.git import local_tree

VETH_XMIT = ("drivers/net/veth.c", "static netdev_tx_t veth_xmit(")
# With a fixed date the same commits get the same ids, so their kernels stay in the cache.
_COMMITTER = b"committer Author <author@example.org> 1700000000 +0000\n"


def nops(count):
    return f'asm volatile(".rept {count}; nop; .endr");'


def _git(git_dir, *args, stdin=b"", cwd=None):
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
    argv = ["git", f"--git-dir={git_dir}", *args]
    done = subprocess.run(argv, input=stdin, cwd=cwd, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def _data(content):
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(raw), raw)


class History:
    """`path` is a bare repository, or a `.git` folder. `base` is the commit to build on."""

    def __init__(self, path, base=None):
        self.path = path
        self.base = base

    def line(self, parent, changes, branch="made", merge=None):
        """Commits, one on another, from (subject, {path: content or None}). Returns their ids.

        `branch` is moved to the last. `merge` is a second parent of the first, whose files
        are still only the first parent's and those given.
        """
        stream = b""
        for mark, (subject, files) in enumerate(changes, 1):
            stream += f"commit refs/heads/{branch}\nmark :{mark}\n".encode()
            stream += _COMMITTER + _data(subject)
            if mark == 1:
                stream += f"from {parent}\n".encode() if parent else b""
                stream += f"merge {merge}\n".encode() if merge else b""
            for path, content in files.items():
                if content is None:
                    stream += f"D {path}\n".encode()
                else:
                    stream += f"M 100644 inline {path}\n".encode() + _data(content)
            stream += f"\nget-mark :{mark}\n".encode()
        return _git(self.path, "fast-import", "--quiet", "--force", stdin=stream).decode().split()

    def commit(self, parent, subject, files, **options):
        return self.line(parent, [(subject, files)], **options)[0]

    def read(self, commit, path):
        return _git(self.path, "cat-file", "blob", f"{commit}:{path}").decode()

    def plant(self, commit, path, function, statement):
        """The files of a change that puts a statement into a function, after its declarations."""
        text = self.read(commit, path)
        at = text.index("\n\n", text.index(function)) + 2
        return {path: f"{text[:at]}\t{statement}\n{text[at:]}"}

    def apply(self, parent, patch, **options):
        """A commit of one of a Series' patches."""
        applied = apply_patches(local_tree(self.path, parent, Progress()), [patch])
        assert not applied.conflict, applied.conflict.message
        files = {path: blob and blob.data for path, blob in applied.overlay.items()}
        return self.commit(parent, patch.subject, files, **options)


def linux_history(linux):
    """The Tree `linux` as one commit. The repository's path is fixed, and so is its workshop."""

    def fill(git_dir):
        source = git_dir / "source"
        linux.check_out(source, git_dir / "unused")
        _git(git_dir, "init", "-q", "--bare", "-b", "base")
        # Everything counts as a big file, and so goes into one pack.
        quick = ("-c", "core.bigFileThreshold=1", "-c", "core.compression=1")
        _git(git_dir, *quick, f"--work-tree={source}", "add", "-Af", cwd=source)
        tree = _git(git_dir, "write-tree").strip()
        root = b"commit refs/heads/base\n" + _COMMITTER + _data("Linux")
        _git(git_dir, "fast-import", "--quiet", stdin=root + b'M 040000 %s ""\n\n' % tree)
        shutil.rmtree(source)
        (git_dir / "index").unlink()

    path = entry(cache_dir() / "test-histories" / f"{linux.info.id}.git", fill, Progress())
    return History(path, _git(path, "rev-parse", "refs/heads/base").decode().strip())
