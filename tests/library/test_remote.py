import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import memory
from memory import Agent, AsyncAgent
from tests import doors
from tests.support import bullets, make_agent


def connections_to(server):
    port = int(server.url.rpartition(":")[2])
    return [
        each.laddr for each in psutil.Process().net_connections() if each.raddr and each.raddr.port == port
    ]


async def ages_after_a_turn(url, token):
    async with await AsyncAgent.connect(url, token, session="s 1") as agent:
        await agent.begin_turn("Hello")
        found = await agent.buffer.retrieve_by_type("episodic")
    return [item["age_ticks"] for item in found["items"]]


def test_the_async_classes_have_every_method_of_the_others():
    def methods(value):
        return {name for name in dir(value) if not name.startswith("_")}

    agent = Agent.create("ada")
    assert methods(AsyncAgent(agent)) == methods(agent)
    assert methods(AsyncAgent(agent).buffer) == methods(agent.buffer)


def test_a_connected_agent_gets_the_same_prompt_and_clear_errors(root, serve):
    make_agent(root, text=bullets(60))
    server = serve()
    token = doors.new_token()
    agent = Agent.connect(server.url, token, session="s 1")
    assert agent.id == "ada"
    assert agent.build_prompt(3000) == Agent.open("ada").build_prompt(3000)
    assert agent.build_prompt(3000, "tea") == Agent.open("ada").build_prompt(3000, "tea")
    assert len(connections_to(server)) == 1
    kept = connections_to(server)
    agent.buffer.store_item("in mind")
    assert agent.begin_turn("Hello \udc80").text.endswith("- in mind\n")
    assert connections_to(server) == kept
    agent.close()
    assert connections_to(server) == []
    assert asyncio.run(ages_after_a_turn(server.url, token)) == [2]
    with pytest.raises(memory.NotFound, match="no item “nope”"):
        agent.buffer.rehearse_item("nope")
    with pytest.raises(memory.Unauthorized, match="unknown"):
        Agent.connect(server.url, "wm_wrong")
    with pytest.raises(memory.Unavailable, match="Check the address"):
        Agent.connect(f"{server.url}/elsewhere", token)
    server.stop()
    with pytest.raises(memory.Unavailable, match="is running"):
        agent.build_prompt()


def test_a_server_that_never_answers_times_out():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(memory.Unavailable, match="timed out"),
    ):
        Agent.connect(f"http://127.0.0.1:{silent.getsockname()[1]}", "wm_any", timeout=0.2)


@pytest.mark.slow
def test_one_session_is_safe_under_calls_from_several_processes(root, serve):
    make_agent(root, config={"workingMemoryBuffer": {"decay": 0, "maxAge": 1000}})
    token = doors.new_token()
    agents = [Agent.connect(server.url, token) for server in (serve(), serve())]
    item_id = agents[0].buffer.store_item("counted")["item_id"]
    with ThreadPoolExecutor(8) as pool:
        ticks = [pool.submit(agent.buffer.tick_buffer) for agent in agents * 40]
    for tick in ticks:
        tick.result()  # raises if the call failed
    assert doors.output(doors.command, "retrieve_item", item_id=item_id)["age_ticks"] == 80
    assert doors.command({"name": "buffer_status"}, "other")["output"]["item_count"] == 0


def test_a_proxy_is_not_used_for_loopback(root, serve, monkeypatch):
    make_agent(root)
    url, token = serve().url, doors.new_token()
    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("all_proxy", "socks://127.0.0.1:9")
    assert Agent.connect(url, token).id == "ada"


def test_a_certificate_file_counts_on_loopback_too_and_a_missing_one_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(memory.Unavailable, match="SSL_CERT_FILE"):
        Agent.connect("https://127.0.0.1:9", "wm_any")


@pytest.mark.parametrize("given", [{}, {"url": "http://127.0.0.1:1"}, {"token": "wm_any"}])
def test_connecting_needs_both_an_address_and_a_token(given):
    with pytest.raises(memory.InvalidInput, match="Pass both"):
        Agent.connect(**given)


def test_the_token_in_the_environment_is_not_sent_to_another_address(monkeypatch):
    monkeypatch.setenv("WUNDERLAND_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("WUNDERLAND_TOKEN", "wm_any")
    with pytest.raises(memory.InvalidInput, match="Pass both"):
        Agent.connect("http://127.0.0.1:2")
