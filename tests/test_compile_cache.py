import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from featurize.jit.cache import UNUSED_SECONDS, can_write, entry_path, read_entry, write_entry

CALLER = """
from featurize.callee import answer
from featurize.jit import compiled

@compiled
def ask():
    return answer()
"""
CALLEE = "from featurize.jit import helper\n\n@helper\ndef answer():\n    return {}\n"


PROGRAM = """
import resource, sys
from featurize.caller import ask
from featurize.jit.loop import Loop

misses = []
Loop.before_compiling = misses.append
resource.setrlimit(resource.RLIMIT_FSIZE, [int(sys.argv[1])] * 2)
print(ask(), "compiled" if misses else "loaded")
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def ask(tmp_path, cache):
    """Runs a compiled function whose callee, in another file, returns the given number."""
    package = tmp_path / "featurize"
    shutil.copytree(Path(__file__).parents[1] / "featurize" / "jit", package / "jit")
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)

    def run(number, room=1 << 30):
        (package / "callee.py").write_text(CALLEE.format(number))
        command = [sys.executable, "-B", "-c", PROGRAM, str(room)]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    return run


def test_machine_code_is_kept_until_a_callee_in_another_file_changes(ask):
    assert [ask(1), ask(1), ask(2)] == ["1 compiled", "1 loaded", "2 compiled"]


def test_damaged_code_is_compiled_again_and_replaced(ask, cache):
    ask(1)
    (entry,) = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert [ask(1), ask(1)] == ["1 compiled", "1 loaded"]


def test_code_still_runs_where_the_cache_cannot_be_made(ask, cache):
    cache.touch()
    assert ask(1) == "1 compiled"
    assert not can_write()


def test_a_full_disk_leaves_nothing_half_written(ask, cache):
    assert ask(1, room=100) == "1 compiled"
    assert not list(cache.iterdir())


def test_every_cut_and_every_zeroed_block_is_noticed(cache):
    path, content = entry_path("featurize.loop"), random.Random(0).randbytes(200)
    write_entry(path, content)
    assert read_entry(path) == content
    whole = path.read_bytes()
    for position in range(len(whole) - 8):
        for damaged in (whole[:position], whole[:position] + bytes(8) + whole[position + 8 :]):
            path.write_bytes(damaged)
            assert read_entry(path) is None


def test_only_our_own_unused_code_is_deleted(cache):
    used, unused, new = (entry_path("featurize.loop", number) for number in range(3))
    earlier_release, foreign = cache / "featurize.flows.tracking-0123456789abcdef", cache / "project_0123"
    for path in (used, unused):
        write_entry(path, b"code")
    for folder in (earlier_release, foreign):
        (folder / "inner").mkdir(parents=True)
    for path in cache.iterdir():
        os.utime(path, (time.time() - UNUSED_SECONDS - 1,) * 2)
    read_entry(used)
    write_entry(new, b"code")
    assert set(cache.iterdir()) == {used, new, foreign}
