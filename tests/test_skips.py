"""What may be skipped in CI."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest

def test_program():
    pytest.skip("needs a program")

def test_data(shared_data):
    pass
"""


@pytest.mark.parametrize(
    ("ci", "has_shared", "summary"),
    [
        ("", True, "3 skipped"),
        ("true", False, "1 failed, 1 skipped, 1 error"),
        ("true", True, "1 failed, 2 errors"),
    ],
)
def test_ci_skips_only_for_data_that_was_never_there(tmp_path, ci, has_shared, summary):
    (tests := tmp_path / "project" / "tests").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("conftest.py"), tests)
    (tests / "test_some.py").write_text(TESTS)
    (tests / "test_module.py").write_text("import pytest\npytest.importorskip('not_installed')")
    if has_shared:
        (tmp_path / "shared").mkdir()
    environment = {name: value for name, value in os.environ.items() if name != "IDS_AGENT_DATA"} | {"CI": ci}
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    report = subprocess.run(command, cwd=tests, env=environment, capture_output=True, text=True).stdout
    assert report.splitlines()[-1].startswith(f"{summary} in ")
