"""What an open page costs the server while nothing changes, and how soon it hears of a change.

A client polls as the page's script does, with 20 agents, 20 logged calls and 3 machines. A round has the
polls of one minute, which is how long a ticket lasts. The baseline is the same page with no tickets. Each
edit comes just after a poll, and its time ends when the new text has arrived.
"""

import argparse
import json
import re
import time
from pathlib import Path

from benchmarks.installation import installation, let_files_rest
from benchmarks.memories import memory
from benchmarks.timer import duration, limit_row, verdict

SOURCE = Path(__file__).parents[1]


def number_in(path, pattern):
    return int(re.search(pattern, (SOURCE / path).read_text())[1])


PULSE_SECONDS = number_in("static/js/agent.js", r"PULSE_MS = (\d+)") / 1000
TICKET_SECONDS = number_in("memory/web/poll_ticket.py", r"SECONDS_VALID = (\d+)")
TICKET_HEADER = "X-Poll-Ticket"
LISTS = {
    "The list of agents": ("/", "fleet.html"),
    "Activity": ("/agents/ada/activity/", "agent/activity.html"),
    "Connect": ("/agents/ada/connect/", "agent/connect.html"),
    "Machines": ("/machines/", "people/machines.html"),
}
AGENTS = 20
CALLS = 20
MACHINES = 3


class Page:
    """Polls as `static/js/agent.js` does. With no tickets it is the page of release 0.1.0."""

    def __init__(self, browser, *, uses_tickets, pause, agent="ada"):
        self.agent = agent
        self.browser, self.uses_tickets, self.pause = browser, uses_tickets, pause
        self.version = self.ticket = ""

    def request(self, path, headers):
        headers = {"HX-Request": "true"} | headers | ({TICKET_HEADER: self.ticket} if self.ticket else {})
        cookies = "; ".join(f"{name}={value}" for name, value in self.browser.cookies.items())
        if time.monotonic() - self.browser.used_at > 4:  # the server drops an idle connection
            self.browser.connection.close()
        self.browser.connection.request("GET", path, headers=headers | {"Cookie": cookies})
        response = self.browser.connection.getresponse()
        answer, self.browser.used_at = response.read().decode(), time.monotonic()
        assert response.status in (200, 204), f"{path}: {response.status} {answer[:300]}"
        if answer and self.uses_tickets:
            self.ticket = response.headers.get(TICKET_HEADER, "")
        return answer

    def poll(self):
        """Whether it brought a new text."""
        answer = self.request(f"/agents/{self.agent}/pulse/?version={self.version}&draft_id=", {})
        if not answer:
            return False
        state = json.loads(answer)
        self.version = state["version"]
        if "text" in state:
            self.ticket = ""
        return "text" in state


class ListPage(Page):
    """Polls as htmx does with `static/js/site.js`."""

    def __init__(self, browser, path, template, *, uses_tickets):
        pause = number_in(f"templates/{template}", r'hx-trigger="every (\d+)s"')
        super().__init__(browser, uses_tickets=uses_tickets, pause=pause)
        self.path = path

    def poll(self):
        self.request(self.path, {"HX-Target": "sessions"} if self.path.endswith("/connect/") else {})


def main(*, short=False):
    rounds, gap, edits = (3, 0.01, 2) if short else (6, 0.1, 20)
    with installation() as place:
        path = place.add("ada", memory(0))
        for number in range(1, AGENTS):
            place.add(f"agent-{number}", memory(number))
        with place.serving() as server:
            browser = server.browser()
            program = server.program(place.run("token", "create", "--agent", "ada"))
            for number in range(CALLS):
                program.tool("ada", "read_working_memory", session=f"session-{number % 3}")
            browser.get("/machines/")
            for number in range(MACHINES):
                browser.post("/machines/", name=f"laptop-{number}")
            browser.get("/")
            let_files_rest()

            page = Page(browser, uses_tickets=True, pause=PULSE_SECONDS)
            old_page = Page(browser, uses_tickets=False, pause=0.5)
            pairs = {"An agent's page": (page, old_page)}
            for name, where in LISTS.items():
                pairs[name] = tuple(ListPage(browser, *where, uses_tickets=uses) for uses in (True, False))
            for name, (new, old) in pairs.items():
                compare(server, name, new, old, rounds, gap)
            slowest = max(time_to_hear(page, path, number) for number in range(edits))
    title = f"An agent's page hears of an outside edit, slowest of {edits}"
    limit_row(title, duration(slowest), "1 s", slowest < 1)


def compare(server, name, page, baseline, rounds, gap):
    for _ in range(3):
        page.poll()
        baseline.poll()
    costs = [(cost(server, page, gap), cost(server, baseline, gap)) for _ in range(rounds)]
    new, old = (sum(column) / rounds for column in zip(*costs, strict=True))
    print(
        f"| {name}, open and idle, CPU a second | {duration(new)} "
        f"| A full poll every {baseline.pause} s: {duration(old)} | {new / old:.2f}× "
        f"| 0.2×, {verdict(new / old <= 0.2)} |"
    )


def cost(server, page, gap):
    """The server's processor time for each second that the page is open.

    It plays the polls of one ticket's lifetime, the first of them in full, `gap` seconds apart.
    """
    page.ticket = ""
    before = server.processor_seconds()
    for _ in range(round(TICKET_SECONDS / page.pause)):
        page.poll()
        time.sleep(gap)
    return (server.processor_seconds() - before) / TICKET_SECONDS


def time_to_hear(page, path, number):
    """The edit comes at the worst moment: just after a poll that a ticket answered."""
    while not page.ticket:
        page.poll()
        time.sleep(page.pause)
    page.poll()
    start = time.perf_counter()
    path.write_text(f"{memory(0)}- Edit number {number}\n")
    time.sleep(page.pause)
    while not page.poll():
        time.sleep(page.pause)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="fewer rounds and edits, with shorter pauses")
    main(short=parser.parse_args().short)
