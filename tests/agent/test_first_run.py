"""A run that finds the compile cache empty."""

import os
import subprocess
import sys

from tests.support.command import ROOT, SCAN

# Only a process that compiles imports Numba.
RUN = "import sys; from agent.cli.main import run; sys.exit(run(sys.argv[1:]) or 'numba' in sys.modules)"


def test_workers_compile_what_the_run_needs_and_mend_the_cache(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", RUN, "--pcap", SCAN, *arguments]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, f"a loop is in none of the stages of warm_up.py\n{result.stderr}"
        return result.stderr.count("compiling"), result.stdout

    announcements, alerts = run()
    assert announcements == 1 and alerts
    assert not list(tmp_path.glob("agent.outputs.records.*"))
    assert run() == (0, alerts)
    assert run("--records", os.devnull) == (1, alerts)

    for entry in tmp_path.glob("models.*"):
        entry.write_bytes(entry.read_bytes()[:1000])
    assert [run(), run()] == [(1, alerts), (0, alerts)]
