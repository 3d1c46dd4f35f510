"""Which vectors are stored, and that a purge or an erasure leaves none."""

import sqlite3
import threading
import weakref
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection

from memory import Agent
from memory.core import caches, files
from memory.core.recall import embedder, vector_store
from memory.core.recall.onnx_model import Model
from memory.services.index import scan
from memory.services.operations import backup, jobs
from memory.services.oversight import erasure, purges
from memory.services.retention import prune
from memory.services.review import open_findings
from memory.services.sessions import preview
from tests import toy_model as toy
from tests.callers import live, local
from tests.support import bullets, eventually, make_agent, open_agent, owner, run

LINE = "Owns a golden retriever"
TEXT = f"{bullets(60)}- {LINE}\n{bullets(5, 'other')}"
FACTS = 66
QUESTION = "What breed is my dog?"
REMOVALS = {
    "purge": lambda: purges.purge(owner(), LINE),
    "erasure": lambda: erasure.erase_user(open_agent(user="ann")),
    "deletion": lambda: erasure.delete_agent(open_agent()),
}

pytestmark = pytest.mark.usefixtures("toy_model")


@pytest.fixture
def embedded(monkeypatch):
    """The texts that this process gives the model, other than the question."""
    texts = []
    vector = Model.vector

    def recorded(model, text):
        if text != QUESTION:
            texts.append(text)
        return vector(model, text)

    monkeypatch.setattr(Model, "vector", recorded)
    return texts


def database():
    return vector_store.folder() / "vectors.sqlite3"


def count_on_disk():
    if not database().exists():
        return 0
    with closing(sqlite3.connect(database())) as store:
        return store.execute("SELECT COUNT(*) FROM vectors").fetchone()[0]


def is_stored(text):
    """In RAM or on disk."""
    return bool(vector_store.of_model(embedder.loaded().name).get([text]))


def recalls(name="ada", user=None):
    return LINE in Agent.open(name, user=user).begin_turn(QUESTION).text


def test_a_new_process_embeds_only_the_lines_that_are_new(root, data, embedded):
    path = make_agent(root, text=TEXT)
    assert LINE in run("turn", "ada", stdin=QUESTION).stdout
    path.write_text(f"{TEXT}- Likes tea\n")
    assert recalls()
    assert embedded == ["Likes tea"]


def test_the_store_has_no_text_no_message_and_nothing_in_the_agents_folder(root):
    path = make_agent(root, text=TEXT)
    assert recalls()
    assert count_on_disk() == FACTS
    assert not is_stored(QUESTION)
    assert b"retriever" not in database().read_bytes()
    assert list(path.parent.iterdir()) == [path]


def test_a_draft_is_not_stored_and_only_its_new_lines_are_embedded(root, db, embedded):
    make_agent(root, text=TEXT)
    open_findings.in_text(open_agent())
    embedded.clear()
    draft = f"{TEXT}- Wants a puppy\n"
    assert "puppy" in preview.preview(open_agent(), "", draft, query=QUESTION).cut.text
    open_findings.in_text(open_agent(), draft)
    assert set(embedded) == {"Wants a puppy"}
    assert not is_stored("Wants a puppy")


def test_another_model_does_not_get_these_vectors(root, toy_model):
    make_agent(root, text=TEXT)
    assert recalls()
    toy.write(toy_model, [("fact", "number"), ("dog", "retriever")])
    assert recalls()
    assert count_on_disk() == 2 * FACTS


def test_a_large_memory_is_embedded_over_several_turns_which_go_by_words(root, db, embedded, monkeypatch):
    make_agent(root, text=TEXT)
    monkeypatch.setattr(embedder, "CHARACTERS_PER_CALL", 1_500)
    assert not recalls()
    assert 0 < len(embedded) < FACTS / 2
    assert "many new lines" in preview.preview(open_agent(), "", TEXT, query=QUESTION).words_only
    assert recalls()
    assert len(embedded) == FACTS


def test_a_server_answers_by_words_at_once_and_embeds_a_large_memory_in_the_background(root, monkeypatch):
    make_agent(root, text=TEXT)
    monkeypatch.setattr(embedder, "CHARACTERS_PER_CALL", 1_500)
    monkeypatch.setattr(embedder, "_is_long_lived", False)  # so that it is put back afterwards
    embedder.embed_large_memories_in_the_background()
    assert not recalls()
    for thread in threading.enumerate():
        if thread.name == "embedding":
            thread.join()
    assert count_on_disk() == FACTS
    assert recalls()


def test_if_the_folder_cannot_be_written_vectors_stay_in_ram(root, embedded):
    make_agent(root, text=TEXT)
    vector_store.folder().write_text("")  # permissions would not stop root
    assert recalls()
    assert recalls()
    assert len(embedded) == FACTS


@pytest.mark.parametrize("kept_bytes", [0, 50, 5_000])
def test_a_damaged_file_is_made_again(root, kept_bytes):
    make_agent(root, text=TEXT)
    assert recalls()
    database().write_bytes(database().read_bytes()[:kept_bytes])
    caches.forget()
    assert recalls()
    assert count_on_disk() == FACTS


def test_the_oldest_vectors_make_room(root, monkeypatch):
    monkeypatch.setattr(vector_store, "MOST_ON_DISK", 70)
    monkeypatch.setattr(vector_store, "MOST_IN_RAM", 70)
    make_agent(root, text=TEXT)
    make_agent(root, "bo", bullets(60, "newer"))
    assert recalls()
    assert not recalls("bo")
    assert count_on_disk() == 70
    assert is_stored("newer number 0 is worth keeping")
    assert not is_stored("fact number 0 is worth keeping")


def test_pruning_drops_old_vectors(root, db, monkeypatch):
    make_agent(root, text=TEXT)
    assert recalls()
    prune.prune()
    assert count_on_disk() == FACTS
    monkeypatch.setattr(vector_store, "KEPT_DAYS", 0)
    prune.prune()
    assert count_on_disk() == 0


@pytest.mark.slow
def test_several_processes_fill_the_store_at_once(root, data):
    names = ["ada", "bo", "cy"]
    for name in names:
        make_agent(root, name, f"{bullets(60, name)}- {LINE}\n")
    with ThreadPoolExecutor() as threads:
        outputs = list(threads.map(lambda name: run("turn", name, stdin=QUESTION).stdout, names))
    assert all(LINE in output for output in outputs)
    assert count_on_disk() == 3 * 60 + 1


def test_indexing_embeds_nothing(root, db, embedded):
    make_agent(root, text=TEXT)
    scan.scan()
    assert open_agent().memory.tokens
    assert embedded == []


@pytest.mark.django_db(transaction=True)
def test_a_backup_has_no_vectors(root, tmp_path):
    make_agent(root, text=TEXT)
    assert recalls()
    backup.back_up(tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        assert [name for name in archive.namelist() if "vector" in name] == []


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("removal", REMOVALS)
def test_a_removal_leaves_no_vector(root, removal):
    make_agent(root)
    live(user="ann").rewrite(TEXT)
    assert recalls(user="ann")
    assert is_stored(LINE)
    assert REMOVALS[removal]().problems == []
    assert not is_stored(LINE)
    assert sum(each.stat().st_size for each in vector_store.folder().iterdir()) == 0


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("removal", REMOVALS)
@pytest.mark.parametrize("moment", ["after reading the file", "while embedding"])
def test_a_turn_that_is_under_way_during_a_removal_stores_nothing(root, monkeypatch, removal, moment):
    make_agent(root)
    live(user="ann").rewrite(TEXT)
    vector_store.forget()
    holder, name = (embedder, "storing") if moment == "after reading the file" else (Model, "vector")
    original = getattr(holder, name)

    def remove_first(*arguments):
        monkeypatch.setattr(holder, name, original)
        REMOVALS[removal]()
        return original(*arguments)

    monkeypatch.setattr(holder, name, remove_first)
    assert recalls(user="ann")
    assert not is_stored(LINE)


def test_an_idle_process_drops_its_vectors_when_another_deletes_the_agent(root, data):
    make_agent(root, text=TEXT)
    assert recalls()
    in_ram = weakref.ref(vector_store.of_model(embedder.loaded().name))
    assert in_ram().get([LINE])
    run("delete", "ada")
    eventually(lambda: in_ram() is None)
    assert count_on_disk() == 0


@pytest.mark.django_db(transaction=True)
def test_a_purge_is_incomplete_if_the_vectors_cannot_be_deleted(root):
    make_agent(root, text=TEXT)
    assert recalls()
    (vector_store.folder() / "vectors.sqlite3-journal").mkdir()
    [problem] = purges.purge(owner(), LINE).problems
    assert f"The vectors in {vector_store.folder()} could not be deleted" in problem


@pytest.mark.django_db(transaction=True)
def test_a_server_with_another_data_folder_drops_its_vectors_once(root, tmp_path, monkeypatch):
    make_agent(root, text=TEXT)
    assert recalls()
    with monkeypatch.context() as other_server:
        other_server.setenv("WUNDERLAND_DATA_DIR", str(tmp_path / "other"))
        (tmp_path / "other").mkdir()
        purges.purge(owner(), LINE)
    assert count_on_disk() == FACTS
    jobs.forget_vectors_after_a_purge()
    assert count_on_disk() == 0
    assert not recalls()
    jobs.forget_vectors_after_a_purge()
    assert count_on_disk() == FACTS


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("door", [live, local])
def test_the_model_never_runs_under_the_lock_or_in_a_transaction(root, monkeypatch, door):
    path = make_agent(root, text=TEXT)
    blocking = []
    vector = Model.vector

    def recorded(model, text):
        blocking.append(connection.in_atomic_block or files.lock_file(path).exists())
        return vector(model, text)

    monkeypatch.setattr(Model, "vector", recorded)
    caller = door()
    caller.store("Asked about a puppy")
    caller.append("- Has a new puppy")
    caller.begin_turn(QUESTION)
    assert blocking
    assert not any(blocking)
