import pytest

from sdeclass import InputError
from sdeclass.storage import atomic_write


def test_an_interrupted_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    target = tmp_path / "out"
    target.write_text("old")

    def write():
        with atomic_write(target) as stream:
            stream.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert (target.read_text(), list(tmp_path.iterdir())) == ("old", [target])


def test_a_write_follows_links_and_keeps_permissions(tmp_path):
    target, link = tmp_path / "out", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with atomic_write(link) as stream:
        stream.write(b"new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere"), atomic_write(tmp_path / "nowhere" / "out"):
        pass
