from concurrent.futures import ThreadPoolExecutor

from memory.core import files


def test_a_lock_keeps_others_out_although_its_file_is_removed_each_time(tmp_path):
    path = tmp_path / "counts" / "count"
    path.parent.mkdir()
    path.write_text("0")

    def add_one(_):
        with files.locked(path):
            path.write_text(str(int(path.read_text()) + 1))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add_one, range(400)))
    assert path.read_text() == "400"
    assert list(path.parent.iterdir()) == [path]
