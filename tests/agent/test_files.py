import os
import stat

import pytest

from agent.errors import InputError, SettingsError
from agent.outputs.files import refuse_overwriting, replace_atomically


@pytest.fixture
def existing(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    return path


def test_a_failure_leaves_the_old_file_and_nothing_else(existing):
    with pytest.raises(KeyboardInterrupt), replace_atomically(existing) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert existing.read_text() == "old"
    assert list(existing.parent.iterdir()) == [existing]


def test_a_replaced_file_keeps_its_mode_and_the_links_to_it(existing, tmp_path):
    existing.chmod(0o600)
    (tmp_path / "link").symlink_to(existing)
    with replace_atomically(tmp_path / "link") as draft:
        draft.write_text("new")
    assert (existing.read_text(), stat.S_IMODE(existing.stat().st_mode)) == ("new", 0o600)


def test_a_reader_of_the_folder_cannot_mistake_the_draft_for_a_result(existing):
    with replace_atomically(existing):
        assert list(existing.parent.glob("*.csv")) == [existing]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with replace_atomically(tmp_path / "pipe") as draft:
        assert draft == tmp_path / "pipe"
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(("name", "cause"), [("absent/out.csv", "No such file"), (".", "it is a folder")])
def test_an_unwritable_path_fails_before_the_work(tmp_path, name, cause):
    with pytest.raises(InputError, match=f"cannot write: {cause}"), replace_atomically(tmp_path / name):
        pytest.fail("the block ran")


def test_an_input_is_recognised_by_any_name(existing, tmp_path):
    (tmp_path / "alias").hardlink_to(existing)
    refuse_overwriting(existing, [None, tmp_path / "other"])
    for source in (tmp_path / "alias", tmp_path):
        with pytest.raises(SettingsError, match="also an input"):
            refuse_overwriting(existing, [source])
