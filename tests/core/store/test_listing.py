import os

from memory.core.store.listing import listing_of


def let_rest(folder, seconds):
    os.utime(folder, (seconds, seconds))


def test_a_listing_follows_folders_as_they_come_and_go(tmp_path):
    root = tmp_path / "listed"
    (root / "my agent").mkdir(parents=True)
    let_rest(root, 1_000)
    first = listing_of(root)
    assert listing_of(root) is first

    (root / "my+agent").mkdir()
    (root / "your agent").mkdir()
    assert listing_of(root).names == {"my agent", "my+agent", "your agent"}
    assert listing_of(root).by_runtime_id == {"my-agent": "my agent", "your-agent": "your agent"}

    (root / "my agent").rmdir()
    assert listing_of(root).by_runtime_id == {"my-agent": "my+agent", "your-agent": "your agent"}


def test_a_name_that_is_not_text_is_reported_for_as_long_as_it_is_there(tmp_path):
    root = tmp_path / "listed"
    (root / "ada").mkdir(parents=True)
    listing_of(root)
    (root / "a\tb").mkdir()
    for _ in range(2):
        assert "Rename it" in listing_of(root).problem
        assert listing_of(root).names == {"ada"}
    (root / "a\tb").rmdir()
    assert listing_of(root).problem == ""
