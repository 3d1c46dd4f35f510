"""The real `sync` command, with a home folder of its own, against a real server."""

import json
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx2
import pytest

from memory.core import files
from tests.doors import new_token
from tests.repositories import Repo
from tests.runtimes import claude_code, hermes, notes, openclaw, write
from tests.support import eventually, make_agent, run, run_json

pytestmark = pytest.mark.slow

SECRET = "tulip-88-garden"


def on_server(browser, address="ada@laptop"):
    return browser.get(f"/agents/{address}/pulse/").json()


def edit(browser, change, address="ada@laptop"):
    now = on_server(browser, address)
    response = browser.submit(f"/agents/{address}/", content=change(now["text"]), version=now["version"])
    assert response.status_code == 302, response.text


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_every_runtime_is_mirrored_with_its_cut_and_nothing_else_of_its_config(laptop, data, browser):
    laptop.agent(notes(100), config={"memory": {"retrievalBudgetTokens": 2000}, "systemPrompt": SECRET})
    claude_code(laptop.home, {"MEMORY.md": notes(201), "topic.md": "- more\n"})
    hermes(laptop.home, {"USER.md": "tea"}, f"api_key: {SECRET}\nmemory: {{user_char_limit: 50}}")
    config = {"token": SECRET, "agents": {"defaults": {"bootstrapTotalMaxChars": 900}}}
    openclaw(laptop.home, {"SOUL.md": SECRET * 30, "MEMORY.md": notes(50)}, config)
    laptop.run("discover", "--add")
    said = laptop.sync().stderr
    assert "claude-shop@laptop: MEMORY.md, topic.md, in " in said

    keys = ("runtime", "memories", "tokens", "token_limit", "truncated")
    here = {
        f"{each['id']}@laptop": [each[key] for key in keys]
        for each in json.loads(laptop.run("agents", "--json").stdout)
    }
    there = run_json("agents")
    assert {each["id"]: [each[key] for key in keys] for each in there} == here
    assert {each["machine"] for each in there} == {"laptop"}
    assert "3 of 50 characters" in browser.text("/agents/hermes@laptop/memories/USER.md/")
    assert SECRET.encode() not in all_bytes(data)
    assert laptop.sync().stderr == ""


def test_a_running_sync_carries_changes_both_ways_until_it_is_revoked(laptop, browser):
    path = laptop.agent("- base\r\n")
    process = laptop.start()
    eventually(lambda: "Synced to laptop" in browser.get("/agents/ada@laptop/").text)
    path.write_bytes(b"- base\r\n- from the laptop\r\n")
    eventually(lambda: "Last change: owner · sync" in browser.text("/inbox/"))
    edit(browser, lambda text: f"{text}- from the page\n")
    eventually(lambda: path.read_bytes() == b"- base\r\n- from the laptop\r\n- from the page\r\n")
    laptop.agent("- new\n", "bob")
    eventually(lambda: "bob@laptop" in browser.text("/"))

    browser.submit("/machines/1/revoke/")
    assert process.wait(timeout=20) == 1
    assert "token is revoked" in (laptop.home / "sync.log").read_text()
    edit(browser, lambda text: f"{text}- later\n")
    assert "Not syncing" in browser.text("/agents/ada@laptop/review/")


def test_a_server_stops_cleanly_while_a_machine_waits_and_after_a_large_write(laptop, root, server, browser):
    make_agent(root, "large")
    headers = {"Authorization": f"Bearer {new_token(agent='large')}", "If-Match": "*"}
    text = "a line of a large memory\n" * 10_000
    browser.put("/api/v1/agents/large/memory", json={"content": text}, headers=headers).raise_for_status()
    waiting = partial(httpx2.get, f"{server.url}/api/v1/sync/wait", trust_env=False, timeout=30)
    headers = {"Authorization": f"Bearer {laptop.token}"}
    with ThreadPoolExecutor(1) as thread:
        answer = thread.submit(waiting, params={"revision": 0}, headers=headers)
        eventually(lambda: "just now" in browser.get("/machines/", headers={"HX-Request": "true"}).text)
        server.process.terminate()
        assert answer.result().json() == {"revision": 0}
    server.process.communicate(timeout=20)
    assert "ERROR" not in server.log.read_text()
    assert "leaked" not in server.log.read_text()


def test_a_purge_reaches_a_machine_that_was_away_and_is_not_stored_again(laptop, data, browser):
    path = laptop.agent(f"- key: {SECRET}\n- other\n")
    laptop.sync()
    browser.submit("/purge/", phrase=SECRET)
    path.write_text(f"- key: {SECRET}\n- other\n- again {SECRET.upper()} here\n")
    laptop.sync()
    assert path.read_text() == "- key: [purged]\n- other\n- again [purged] here\n"
    assert SECRET.encode() not in (all_bytes(data) + all_bytes(laptop.home)).lower()


def test_a_wiped_or_restored_machine_gets_its_lines_back(laptop, browser, tmp_path):
    path = laptop.agent("- old\n")
    laptop.sync()
    shutil.copytree(laptop.home, tmp_path / "copy")
    both = "- old\n- new\n"
    path.write_text(both)
    laptop.sync()

    shutil.copytree(tmp_path / "copy", laptop.home, dirs_exist_ok=True)
    laptop.sync()
    assert path.read_text() == both
    path.unlink()
    laptop.sync()
    assert path.read_text() == both
    shutil.rmtree(path.parent)
    shutil.rmtree(laptop.home / "data")
    laptop.sync()
    laptop.agent("- fresh\n")
    laptop.sync()
    assert path.read_text() == on_server(browser)["text"] == f"{both}- fresh\n"


def test_a_server_that_lost_its_copy_gets_it_again(laptop, data, browser):
    path = laptop.agent("- base\n")
    laptop.sync()
    shutil.rmtree(data / "machines")
    browser.get("/")
    laptop.sync()
    assert path.read_text() == on_server(browser)["text"] == "- base\n"


def test_topics_follow_their_owner_to_a_second_machine(laptop, machine, browser):
    desktop = machine("desktop")
    first = claude_code(laptop.home, {"MEMORY.md": "- shared\n- laptop\n", "a.md": "- a\n"})
    second = claude_code(desktop.home, {"MEMORY.md": "- shared\n- desktop\n"}, "src/shop")
    for each in (laptop, desktop):
        each.run("discover", "--add")
    laptop.sync()
    desktop.sync("claude-shop", "--with", "claude-shop@laptop")
    assert (second / "a.md").read_text() == "- a\n"

    (second / "a.md").unlink()
    write(second, {"team/b.md": "- b\n"})
    desktop.sync()
    laptop.sync()
    texts = {path.relative_to(first).as_posix(): path.read_text() for path in first.rglob("*.md")}
    assert texts == {"MEMORY.md": "- shared\n- laptop\n- desktop\n", "team/b.md": "- b\n"}
    assert "claude-shop@desktop" not in browser.text("/")


def test_sync_by_folder_says_what_it_takes_in_and_sends_nothing_else(laptop, data):
    for project, text in (("work/shop", "- Orders\n"), ("diary", SECRET)):
        Repo.create(laptop.home / project)
        claude_code(laptop.home, {"MEMORY.md": text}, project)
    laptop.run("discover", "--add")
    assert "claude-shop@laptop: MEMORY.md, in " in laptop.sync("--under", "~/work").stderr
    assert laptop.sync("--under", "~/work").stderr == ""
    assert "claude-diary: Not synced." in laptop.sync().stderr
    assert SECRET.encode() not in all_bytes(data)


def test_under_may_be_given_for_each_of_several_folders(laptop):
    for project in ("work/shop", "clients/bank"):
        Repo.create(laptop.home / project)
        claude_code(laptop.home, {"MEMORY.md": "- A fact\n"}, project)
    said = laptop.sync("--under", "~/work", "--under", "~/clients").stderr
    assert "claude-shop@laptop: MEMORY.md, in " in said
    assert "claude-bank@laptop: MEMORY.md, in " in said


def test_a_second_token_for_one_machine_is_pointed_out(laptop):
    assert "other tokens, which still work: 1." in run("token", "create", "--machine", "laptop").stderr
    assert run("token", "create", "--machine", "desktop").stderr == ""


def test_what_is_wrong_with_the_set_up_is_named(laptop):
    laptop.agent("- base\n")
    assert "plain HTTP" in laptop.sync(check=False, WUNDERLAND_URL="http://memory.example.invalid").stderr
    assert "no token is" in laptop.sync(check=False, WUNDERLAND_TOKEN="").stderr
    assert "no agent “nobody”" in laptop.sync("ada", "--with", "nobody", check=False).stderr
    (laptop.home / "token").write_text(laptop.token)
    assert (
        "Sent." in laptop.sync(WUNDERLAND_TOKEN="", WUNDERLAND_TOKEN_FILE=str(laptop.home / "token")).stderr
    )
    assert "django" not in laptop.sync(PYTHONPROFILEIMPORTTIME="1").stderr


def test_two_machines_and_the_page_converge_through_kills_and_disconnections(
    laptop, machine, server, serve, browser
):
    """Each writer adds lines of its own, and removes or rewords some of those."""
    chance = random.Random(14)
    desktop = machine("desktop")
    paths = {laptop: laptop.agent("- base\n"), desktop: desktop.agent("- base\n")}
    laptop.sync()
    desktop.sync("ada", "--with", "ada@laptop")
    port = "--port", server.url.rpartition(":")[2]
    expected = {"- base"}
    own = {laptop: [], desktop: [], browser: []}

    def change(writer, text):
        lines = text.splitlines()
        old = chance.choice(own[writer]) if own[writer] and chance.random() < 0.4 else None
        new = f"- {chance.randbytes(12).hex()}"
        if old in lines:
            own[writer].remove(old)
            expected.remove(old)
            lines[lines.index(old)] = new = f"{old} again" if chance.random() < 0.5 else ""
        else:
            lines.insert(chance.randint(0, len(lines)), new)
        if new:
            own[writer].append(new)
            expected.add(new)
        return "".join(f"{line}\n" for line in lines if line)

    for step in range(30):
        running = [each.start("--once") for each in paths]
        deadline = time.monotonic() + chance.uniform(0.2, 1.0)
        while time.monotonic() < deadline:
            writer = chance.choice(list(paths))
            with files.locked(paths[writer]):
                files.replace(paths[writer], change(writer, paths[writer].read_text()).encode())
            time.sleep(chance.uniform(0, 0.2))
        if step % 12 == 11:
            server.process.kill()
            server.process.communicate()
            server = serve(port=port)
        for process in running:
            process.kill()
            process.wait()
        edit(browser, lambda text: change(browser, text))

    for each in (laptop, desktop, laptop):
        each.sync()
    text = on_server(browser)["text"]
    assert [path.read_text() for path in paths.values()] == [text, text]
    assert sorted(text.splitlines()) == sorted(expected)
