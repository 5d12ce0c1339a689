import pytest

from helpers import snapshot
from hydrofleet.errors import UserError
from hydrofleet.storage.atomic import atomic, partial_of
from hydrofleet.storage.writing import replacing


@pytest.mark.parametrize("resumable", [False, True])
def test_a_failure_leaves_the_old_file_and_only_a_resumable_part(tmp_path, resumable):
    (path := tmp_path / "a").write_text("old")

    def write():
        with atomic(path, partial_of(path), resumable=resumable) as partial:
            partial.write_text("ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert snapshot(tmp_path) == {path: b"old"} | ({partial_of(path): b"ne"} if resumable else {})


def test_of_two_writers_of_a_folder_the_first_to_finish_wins(tmp_path):
    with atomic(tmp_path / "a") as slow, atomic(tmp_path / "a") as quick:
        for folder, content in (slow, "slow"), (quick, "quick"):
            folder.mkdir()
            (folder / "file").write_text(content)
    assert snapshot(tmp_path) == {tmp_path / "a": False, tmp_path / "a/file": b"quick"}


def test_a_file_is_not_lost_in_silence_to_a_folder_of_its_name(tmp_path):
    (tmp_path / "a").mkdir()
    with pytest.raises(IsADirectoryError), atomic(tmp_path / "a") as partial:
        partial.write_text("new")


def test_a_second_writer_of_a_users_file_is_refused_and_spoils_nothing(tmp_path):
    with replacing(tmp_path / "a") as partial:
        partial.write_text("first")
        with pytest.raises(UserError, match="Another command"), replacing(tmp_path / "a"):
            pass
    assert snapshot(tmp_path) == {tmp_path / "a": b"first"}
