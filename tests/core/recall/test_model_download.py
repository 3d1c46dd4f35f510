"""How the model arrives, from a stand-in for the hub on loopback."""

import json
import re
import time

import psutil
import pytest

from memory import Agent
from memory.core.errors import Unavailable
from memory.core.recall import embedder, model_download, model_files
from memory.core.recall.model_download import Download
from tests import doors, toy_model
from tests.support import bullets, eventually, make_agent, run, run_failing
from tests.toy_model import WEIGHTS

TEXT = f"{bullets(60)}- Owns a golden retriever\n{bullets(5, 'other')}"
QUESTION = "What breed is my dog?"


@pytest.fixture
def hub(monkeypatch):
    with toy_model.hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        for name in ("WUNDERLAND_OFFLINE", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "HF_HOME"):
            monkeypatch.delenv(name, raising=False)
        yield server


def recalls_by_meaning():
    return "retriever" in Agent.open("ada").build_prompt(query=QUESTION).text


def wait_until(condition):
    return eventually(condition, seconds=60)


def wait_for_the_model():
    wait_until(lambda: model_files.weights() and not model_download.current())


def wait_for_half():
    wait_until(lambda: (download := model_download.current()) and download.done)


def wait_for_failure():
    return wait_until(lambda: (download := model_download.current()) and download.problem)


def let_time_pass(seconds):
    path = model_download.state_path()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"written_at": time.time() - seconds}))


def test_the_library_gets_the_model_by_itself_and_no_prompt_waits_for_it(root, hub, home, caplog):
    make_agent(root, text=TEXT)
    hub.flowing.clear()
    assert not recalls_by_meaning()
    wait_for_half()
    assert not recalls_by_meaning()
    wait_until(lambda: "Downloading the model for recall by meaning: 1 of 2 MB." in caplog.text)
    hub.flowing.set()
    wait_for_the_model()
    assert recalls_by_meaning()
    assert [name for method, name, _ in hub.requests if method == "GET"] == ["tokenizer.json", WEIGHTS]
    assert not any("agent/" in user_agent for *_, user_agent in hub.requests)  # the hub's telemetry
    assert list(home.iterdir()) == []  # where onnxruntime's telemetry would keep its identifier


@pytest.mark.slow
def test_the_download_outlives_the_hook_that_started_it(root, hub, data):
    make_agent(root, text=TEXT)
    hub.flowing.clear()
    first = run("turn", "ada", stdin=QUESTION, cwd=root)  # with pipes, which the download must not hold open
    assert "retriever" not in first.stdout
    assert "Downloading the model" in first.stderr
    hub.flowing.set()
    wait_for_the_model()
    second = run("turn", "ada", stdin=QUESTION)
    assert "retriever" in second.stdout
    assert "Downloading" not in second.stderr


@pytest.mark.slow
def test_an_mcp_server_gets_the_model_when_it_starts(root, hub, data):
    make_agent(root)
    with doors.mcp_stdio():
        wait_for_the_model()
    assert embedder.why_no_model() == ""


@pytest.mark.slow
def test_serve_gets_the_model_and_prints_its_progress(hub, serve):
    hub.flowing.clear()
    server = serve()
    wait_until(lambda: "\nDownloading the model for recall by meaning: 1 of 2 MB." in server.log.read_text())
    hub.flowing.set()
    wait_until(lambda: "recall now goes by meaning too" in server.log.read_text())
    assert model_files.weights()


@pytest.mark.slow
def test_a_failed_download_is_tried_again_later_and_not_at_each_turn(root, hub):
    make_agent(root, text=TEXT)
    whole, hub.files = hub.files, {}
    assert not recalls_by_meaning()
    assert "404" in wait_for_failure()
    hub.files = whole
    assert not recalls_by_meaning()
    assert model_download.current().attempt == 1
    let_time_pass(model_download.FIRST_RETRY_SECONDS)
    assert not recalls_by_meaning()
    wait_for_the_model()
    assert recalls_by_meaning()


@pytest.mark.slow
def test_a_download_that_was_killed_halfway_leaves_no_model_and_is_done_again(root, hub):
    make_agent(root, text=TEXT)
    hub.flowing.clear()
    model_download.ensure()
    wait_for_half()
    [fetcher] = [each for each in psutil.Process().children() if "model_fetcher" in str(each.cmdline())]
    fetcher.kill()
    wait_until(lambda: not fetcher.is_running())
    hub.flowing.set()
    let_time_pass(model_download.FIRST_RETRY_SECONDS)
    assert model_files.weights() is None
    assert "was interrupted" in embedder.why_no_model()
    assert not recalls_by_meaning()
    wait_for_the_model()
    assert recalls_by_meaning()
    assert [each for each in model_files.folder().parent.iterdir() if each.is_dir()] == [model_files.folder()]


@pytest.mark.slow
def test_what_is_not_a_model_is_not_kept(hub, data):
    hub.files[WEIGHTS] = b"<html>Sign in to this network</html>"
    assert "not a model that can be run" in run_failing("fetch-model").stderr
    assert not model_files.folder().exists()


@pytest.mark.slow
def test_a_damaged_model_is_replaced(root, hub):
    make_agent(root, text=TEXT)
    (toy_model.write(model_files.folder()) / WEIGHTS).write_bytes(b"")
    assert not recalls_by_meaning()
    wait_for_the_model()
    assert recalls_by_meaning()


@pytest.mark.slow
def test_fetch_model_takes_the_plain_weights_of_a_model_that_has_no_quantised_ones(hub, data):
    hub.files["onnx/model.onnx"] = hub.files.pop(WEIGHTS)
    assert str(model_files.folder()) in run("fetch-model").stderr
    assert model_files.weights().name == "model.onnx"


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("WUNDERLAND_OFFLINE", "1", "WUNDERLAND_OFFLINE is set"),
        ("WUNDERLAND_MODEL", "off", "WUNDERLAND_MODEL is off"),
        ("WUNDERLAND_MODEL", "{data}/models/mine", "The folder in WUNDERLAND_MODEL needs"),
    ],
)
def test_nothing_is_downloaded_against_the_settings(root, hub, monkeypatch, tmp_path, name, value, reason):
    make_agent(root, text=TEXT)
    monkeypatch.setenv(name, value.format(data=tmp_path / "data"))
    assert not recalls_by_meaning()
    assert reason in embedder.why_no_model()
    with pytest.raises(Unavailable, match=reason):
        model_download.fetch()
    assert list((tmp_path / "data").iterdir()) == []
    assert hub.requests == []


def test_a_data_folder_that_cannot_be_written_leaves_recall_by_words(root, hub, tmp_path, caplog):
    make_agent(root, text=TEXT)
    (tmp_path / "data/models").write_text("")  # permissions would not stop root
    assert not recalls_by_meaning()
    assert not recalls_by_meaning()
    assert "could not be started" in embedder.why_no_model()
    assert caplog.text.count("could not be started") == 1


def test_each_failure_doubles_the_wait_up_to_an_hour():
    def is_due(attempt, minutes):
        return Download(attempt, problem="No network.", written_at=time.time() - 60 * minutes).is_due_again

    assert not is_due(3, minutes=3)
    assert is_due(3, minutes=4)
    assert not is_due(500, minutes=59)
    assert is_due(500, minutes=60)


def test_the_pages_show_the_progress_and_a_failure(root, hub, web):
    make_agent(root, text=TEXT)
    assert "model-download" not in web.get("/").text
    Download(done=5_000_000, total=23_000_000).save()
    assert re.search(r'<progress[^>]* value="5000000" max="23000000"', web.get("/").text)
    assert "5 of 23 MB" in web.get("/agents/ada/").text
    Download(problem="No <b>network</b>.").save()
    assert "could not be downloaded. No &lt;b&gt;network" in web.get("/").text
    assert "could not be downloaded. No &lt;b&gt;network" in web.get("/agents/ada/").text


def test_offline_the_page_says_that_words_alone_choose_and_why(root, web):
    make_agent(root, text=TEXT)
    make_agent(root, "fits")
    assert re.search(r"by their words alone.*WUNDERLAND_OFFLINE is set", web.get("/agents/ada/").text)
    assert "by their words alone" not in web.get("/agents/fits/").text
