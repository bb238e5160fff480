import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CALLER = """
from featurize.callee import answer
from featurize.jit import compiled

@compiled
def ask():
    return answer()
"""
CALLEE = "from featurize.jit import helper\n\n@helper\ndef answer():\n    return {}\n"


@pytest.fixture
def ask(tmp_path):
    """Runs a compiled function whose callee, in another file, returns the given number."""
    shutil.copytree(Path(__file__).parents[1] / "featurize" / "jit", tmp_path / "featurize" / "jit")
    package = tmp_path / "featurize"
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)

    def run(number, cache):
        (package / "callee.py").write_text(CALLEE.format(number))
        code = "from featurize.caller import ask; print(ask(), len(ask.stats.cache_hits))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        output = subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, env=environment)
        return tuple(map(int, output.split()))

    return run


def test_machine_code_is_kept_until_a_callee_in_another_file_changes(ask):
    assert [ask(1, "cache"), ask(1, "cache"), ask(2, "cache")] == [(1, 0), (1, 1), (2, 0)]


def test_code_still_runs_where_no_cache_can_be_written(ask):
    assert ask(1, "featurize/caller.py/not-a-folder") == (1, 0)
