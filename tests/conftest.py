import os
from pathlib import Path

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does, before NumPy is imported

SHARED = Path(__file__).parents[2] / "shared"
SHARED_DATA = Path(os.environ.get("IDS_AGENT_DATA", SHARED / "data"))
NO_PUBLIC_DATA = "the public data is not part of the project; set IDS_AGENT_DATA"
CHOOSES_ITS_OWN_SKIPS = "::test_scikit_learn_checks"


@pytest.fixture(scope="session")
def shared_data():
    """The public captures and KDD files."""
    if not SHARED_DATA.is_dir():
        is_expected = SHARED.exists() or "IDS_AGENT_DATA" in os.environ
        pytest.skip(f"the public data is not at {SHARED_DATA}" if is_expected else NO_PUBLIC_DATA)
    return SHARED_DATA


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    """CI installs every program that a test needs, so a skip there is a check that silently went missing."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        *_, reason = report.longrepr
        if NO_PUBLIC_DATA not in reason and CHOOSES_ITS_OWN_SKIPS not in report.nodeid:
            report.outcome, report.longrepr = "failed", f"CI may skip nothing. {reason}"
    return report
