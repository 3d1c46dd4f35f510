"""One real server, on which one agent is stuck and the others must not notice."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import httpx2

from memory.core import files, queues
from tests.doors import mcp_http, new_token, output
from tests.support import make_agent

WRITES = 24


def append(line):
    return {"name": "edit_working_memory", "input": {"append": line}}


def test_only_a_few_writes_wait_on_a_held_lock_and_nothing_else_does(root, serve):
    stuck = make_agent(root, "ada")
    free = make_agent(root, "bob")
    tokens = {name: new_token(agent=name) for name in ("ada", "bob")}
    server = serve()

    def write(name, line):
        headers = {"Authorization": f"Bearer {tokens[name]}"}
        return line, http.post(f"/api/v1/agents/{name}/tools", json=append(line), headers=headers)

    with (
        httpx2.Client(base_url=server.url, trust_env=False, timeout=60) as http,
        ThreadPoolExecutor(2 * WRITES) as threads,
        mcp_http(f"{server.url}/mcp", tokens["ada"]) as mcp,
    ):
        http.get(server.link, follow_redirects=True)
        write("bob", "- first")  # loads the vocabulary
        with files.locked(stuck):
            sent = [threads.submit(write, "ada", f"- stuck {number}") for number in range(WRITES)]
            refused = list(islice(as_completed(sent), WRITES - queues.MOST_STUCK_IN_ONE_QUEUE))
            for _, response in (each.result() for each in refused):
                assert response.status_code == 503
                assert response.headers["Retry-After"] == "2"

            assert http.get("/healthz").status_code == 200
            assert http.get("/agents/ada/").status_code == 200
            assert output(mcp, "read_working_memory")["content"] == "- base\n"
            assert mcp(append("- over MCP"))["error"]["code"] == "unavailable"
            form = {"csrfmiddlewaretoken": http.cookies["csrftoken"]}
            page = http.post("/agents/ada/history/1/restore/", data=form)
            assert page.status_code == 503
            assert page.headers["Retry-After"] == "2"
            burst = threads.map(write, ["bob"] * WRITES, [f"- free {number}" for number in range(WRITES)])
            assert [response.status_code for _, response in burst] == [200] * WRITES
            waiting = [each for each in sent if not each.done()]

        assert len(waiting) == queues.MOST_STUCK_IN_ONE_QUEUE
        stuck_lines = {each.result()[0] for each in waiting}
    assert set(stuck.read_text().splitlines()) == {"- base", *stuck_lines}
    assert free.read_text().count("- free") == WRITES
