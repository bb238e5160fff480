"""Promises that the docs and the layout make."""

import ast
import re
from pathlib import Path

import pytest

from featurize.schema import EVIDENCE_NAMES, RECORD_COLUMNS
from models.model_file import load_model
from models.training.examples import load_examples
from tools.make_columns import PAGE, with_current_tables

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), ROOT / "pcaps" / "README.md", *(ROOT / "docs").glob("*.md")])


def imported_modules(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield node.module
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


def test_the_layers_know_only_what_they_should():
    assert not {name for name in imported_modules("featurize") if name.startswith(("models", "agent"))}
    from_above = {name for name in imported_modules("models") if name.startswith(("featurize", "agent"))}
    assert {name for name in from_above if not name.startswith("featurize.jit")} == {"featurize.schema"}


def test_the_column_table_is_the_schemas():
    page = PAGE.read_text()
    assert page == with_current_tables(page), "run python -m tools.make_columns"
    listed = re.findall(r"^\| `(\w+)`", page.partition("\n## Columns\n")[2], re.MULTILINE)
    assert listed == [column.name for column in RECORD_COLUMNS]


def test_the_bundled_model_and_examples_hold_only_columns_that_a_record_keeps_whole():
    assert set(load_model("default").columns) <= set(EVIDENCE_NAMES)
    assert set(load_examples().classes) == set(range(5))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [path.name for path in (ROOT / "docs").glob("*.md") if f"docs/{path.name}" not in readme] == []
