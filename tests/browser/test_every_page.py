"""Every page, empty, full and failing, in light and dark, wide and narrow.

Each must fit the window, and have no violation that axe-core calls serious or critical.
Set WUNDERLAND_TEST_SCREENSHOTS to a folder to keep a picture of each. axe-core then checks all four
combinations of colour scheme and width, and not only the two in AUDITED.
"""

import json
import os
import re
import shutil
import sys
from itertools import product
from pathlib import Path

import pytest

from tests import scripted_model
from tests.browser.actions import retype, save
from tests.repositories import Repo
from tests.runtimes import claude_code
from tests.support import SAVED, bullets, eventually, make_agent, missing_program, run
from tests.sync.conftest import Laptop

pytestmark = pytest.mark.slow

AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
SCREENSHOTS = os.environ.get("WUNDERLAND_TEST_SCREENSHOTS")
SITE = ("", "inbox/", "overview/", "search/?q=release", "people/", "audit/", "purge/")
TABS = (
    "",
    "review/",
    "tidy/",
    "history/",
    "blame/",
    "removed/",
    "activity/?q=release",
    "connect/?client=claude-code&machine=another",
    "connect/?client=mastra",
    "settings/",
    "template/",
)
AUDITED = (("light", 1440), ("dark", 390))  # each scheme and each width once, which halves the time
GRAVE = """async () => (await axe.run({ resultTypes: ["violations"], preload: false })).violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes.slice(0, 3).map(({ target }) => target).join(", ")}`)"""

SPILLING = """() => [...document.querySelectorAll("button, .button")]
    .filter((button) => button.scrollWidth > button.clientWidth + 1)
    .map((button) => `wider than its button: ${button.textContent}`)"""


@pytest.fixture
def axe():
    if not AXE.exists():
        missing_program("The accessibility tests need axe-core, which `make test-all` installs with npm.")
    return AXE.read_text(encoding="utf-8")


@pytest.fixture
def check(request, axe):
    """Checks a page as it is, or after going to a path. The test fails at its end, with every fault."""
    faults = []
    checked = []

    def check_page(page, path=None):
        if path is not None:
            page.goto(path)
        checked.append(page.url)
        page.evaluate(axe)
        for scheme, width in product(("light", "dark"), (390, 1440)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 900})
            found = page.evaluate(GRAVE) if SCREENSHOTS or (scheme, width) in AUDITED else []
            if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                found.append("wider than the window")
            found += page.evaluate(SPILLING)
            faults.extend(f"{page.url}, {scheme} at {width}: {fault}" for fault in found)
            if SCREENSHOTS:
                name = f"{request.node.name[5:]}-{len(checked):02}-{scheme}-{width}.png"
                page.screenshot(path=Path(SCREENSHOTS, name), full_page=True)

    yield check_page
    assert not faults, "\n".join(faults)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()
    page.wait_for_load_state()


def forget_refusals(console):
    console[:] = [message for message in console if "the server responded with a status of 4" not in message]


@pytest.fixture
def full(visit):
    page = visit("/")
    page.on("dialog", lambda dialog: dialog.accept())
    click(page, "Add example agents")
    page.get_by_text("Release manager").wait_for()
    return page


def test_pages_with_no_content_fit_and_are_accessible(visit, check, root):
    page = visit("/")
    for path in (*SITE, "new/", "shared/new/", "account/", "tokens/", "machines/"):
        check(page, f"/{path}")
    make_agent(root, text=None)
    for tab in TABS:
        check(page, f"/agents/ada/{tab}")


def test_site_pages_with_content_fit_and_are_accessible(full, check):
    for path in SITE[:4]:
        check(full, f"/{path}")
    full.get_by_label("Replace “release” with").fill("launch")
    for button in ("Preview the correction", "Change the ticked files"):
        click(full, button)
        check(full)
    check(full, "/search/")
    full.goto("/purge/")
    full.get_by_label("The text to purge").fill("drop@example.invalid")
    for button in ("Show where it is", "Purge this text"):
        click(full, button)
        check(full)
    check(full, "/audit/")
    full.goto("/tokens/")
    click(full, "Create token")
    check(full)
    full.goto("/people/")
    full.get_by_label("The teammate's name").fill("example-reviewer")
    click(full, "Make an invitation link")
    check(full)
    link = full.locator("#link").inner_text()
    click(full, "Sign out")
    check(full)
    check(full, link)


def test_agent_pages_with_content_fit_and_are_accessible(full, check):
    agent = "/agents/example-over-budget/"
    for _ in range(2):
        run("tool", "example-over-budget", stdin=json.dumps({"name": "tick_buffer"}))
    full.goto(f"{agent}review/?line=2")
    full.get_by_label("A new comment").fill("Is this still so?")
    click(full, "Comment")
    for tab in (*TABS, "history/2/", "history/compare/?old=1&new=2"):
        check(full, agent + tab)
    check(full, "/agents/example-own-template/proposals/1/")
    full.goto(agent)
    click(full, "Rendered")
    full.locator("#rendered h2").first.wait_for()
    check(full)
    check(full, "/agents/example-busy-buffer/")
    full.get_by_role("link", name="Change the limit").click()
    check(full)
    check(full, "/agents/example-claude-code/")
    check(full, "/agents/example-claude-code/topics/new/")
    check(full, "/?open=0000000000000000")
    check(full, "/projects/0000000000000000/")
    check(full, full.get_by_role("link", name="Promote").first.get_attribute("href"))
    check(full, "/agents/example-shop/")
    check(full, "/agents/example-shop/users/")
    user = full.locator("#users a.name").first.get_attribute("href")
    for path in (
        user,
        f"{user}settings/",
        "/agents/example-policies@shared/",
        "/agents/example-policies@shared/settings/",
        "/inbox/?users_of=example-shop",
    ):
        check(full, path)
    click(full, "Jump to an agent")
    full.get_by_role("dialog").get_by_role("option").first.wait_for()
    check(full)


def test_the_pages_of_a_tidy_up_fit_and_are_accessible(visit, check, root):
    notes = "- Likes tea\n- Port: 8000\n- In Lisbon <!-- until 2020-01-31 -->\n- Likes tea\n- Port: 9000\n"
    make_agent(root, text=f"## Notes\n{notes}\n## Log\n{bullets(40)}\n## Keys\n- In the drawer\n")
    page = visit("/agents/ada/")
    check(page)
    check(page, "/agents/ada/tidy/")
    click(page, "Propose these changes")
    page.get_by_label("Reject").first.check()
    check(page)
    proposal = page.url
    check(page, "/inbox/")
    page.goto(proposal)
    click(page, "Approve")
    check(page)


def test_the_pages_of_an_orphaned_memory_fit_and_are_accessible(visit, check, home):
    run(
        "add",
        claude_code(home, {"MEMORY.md": "- Use pytest\n", "orders.md": "- Ship on Monday\n"}, "code/old"),
    )
    (home / "code/old").rmdir()
    page = visit("/agents/claude-old/")
    check(page)
    page.get_by_role("link", name="Merge into another memory").click()
    page.get_by_text("There is no other memory").wait_for()
    check(page)
    run("add", claude_code(home, {"MEMORY.md": "- Use ruff\n"}))
    check(page, "/")
    check(page, "/agents/claude-old/merge/")
    page.get_by_label("Merge 2 files into").select_option(index=1)
    click(page, "Merge")
    page.get_by_text("Merged 2 files from claude-old.").wait_for()
    check(page, "/agents/claude-shop/memories/orders.md/")


def test_pages_that_show_a_failure_fit_and_are_accessible(visit, check, root, console):
    make_agent(root, "not-text", (SAVED / "windows-1252.md").read_bytes())
    make_agent(root, "bad-config", config=(SAVED / "cut-short.json").read_bytes())
    path = make_agent(root, text="- Port: 8000\n")
    doomed = make_agent(root, "deleted")
    page = visit("/agents/ada/")
    retype(page, "- Port: 9000\n")
    path.write_text("- Port: 8001\n")
    save(page)
    page.locator("#resolver-title").wait_for()
    check(page)

    page = visit("/")
    shutil.rmtree(doomed.parent)
    for each in ("", "agents/not-text/", "agents/not-text/review/", "agents/bad-config/", "agents/deleted/"):
        check(page, f"/{each}")
    check(page, "/agents/nobody/")
    page.goto("/new/")
    page.get_by_label("Id").first.fill("ada")
    click(page, "Create agent")
    check(page)
    click(page, "Sign out")
    check(page, "/login/?token=spent")
    forget_refusals(console)


def test_pages_that_ask_before_going_on_fit_and_are_accessible(visit, check, root, console):
    path = make_agent(root, text="- Port: 8000\n", config={"workingMemoryBuffer": True})
    page = visit("/agents/ada/settings/")
    click(page, "Save ticks")
    page.get_by_role("button", name="Replace that value").wait_for()
    check(page)

    page.goto("/agents/ada/settings/")
    page.get_by_label("Frozen").check()
    click(page, "Save")
    for port in (8001, 8002):
        path.write_text(f"- Port: {port}\n")
        page.goto("/agents/ada/review/")
    page.get_by_role("link", name="v2", exact=True).click()
    page.locator("[formaction$='/revert/2/']").click()
    page.locator("#resolution").wait_for()
    check(page)

    page.goto("/agents/ada/settings/")
    page.get_by_label("Type ada to confirm").fill("eve")
    click(page, "Delete for good")
    page.locator("#kept").wait_for()
    check(page)

    page.goto("/shared/new/")
    page.get_by_label("Name").first.fill("policies")
    page.context.clear_cookies(name=re.compile("^wunderland_"))
    click(page, "Create shared memory")
    page.locator("#kept").wait_for()
    check(page)
    forget_refusals(console)


def test_pages_of_other_runtimes_and_machines_fit_and_are_accessible(visit, check, server, home, tmp_path):
    claude_code(home, {"MEMORY.md": "- Never deploy on a Friday\n"})
    page = visit("/")
    page.locator("#discovered").wait_for()
    check(page)
    click(page, "Add the ticked agents")
    check(page, "/agents/claude-shop/settings/")

    page.goto("/machines/")
    page.get_by_label("The machine's name").fill("laptop")
    click(page, "Add machine")
    check(page)
    token = page.locator("#command").inner_text().partition("WUNDERLAND_TOKEN=")[2].split()[0]
    laptop = Laptop(tmp_path / "laptop", server.url, token)
    path = laptop.agent("- Port: 80\n")
    laptop.sync()
    page.goto("/agents/ada@laptop/")
    retype(page, "- Port: 443\n")
    save(page)
    path.write_text("- Port: 8080\n")
    laptop.sync()
    for tab in ("", "conflicts/1/", "settings/"):
        check(page, f"/agents/ada@laptop/{tab}")


def test_a_viewers_pages_fit_and_are_accessible(full, visit, check, console):
    full.goto("/people/")
    full.get_by_label("The teammate's name").fill("vera")
    full.get_by_label("Their role").select_option(label="viewer")
    full.locator("#invitation").get_by_label("On which agents").select_option("all")
    click(full, "Make an invitation link")
    link = full.locator("#link").inner_text()
    page = visit(link, link=link)
    for field in page.locator("[type=password]").all():
        field.fill("correct horse battery")
    click(page, "Set password and sign in")
    agent = "/agents/example-over-budget/"
    for path in ("/", "/inbox/", "/account/", "/people/", agent, f"{agent}review/", f"{agent}settings/"):
        check(page, path)
    forget_refusals(console)


def test_the_accessibility_check_notices_a_serious_violation(visit, axe):
    page = visit("/")
    page.evaluate(axe)
    page.evaluate("document.body.append(document.createElement('input'))")
    assert [fault.partition(":")[0] for fault in page.evaluate(GRAVE)] == ["label"]


def test_machines_that_are_joined_revoked_or_in_trouble(visit, server, check, tmp_path):
    page = visit("/machines/")
    for name in ("old-laptop", "laptop", "desktop"):
        page.get_by_label("The machine's name").fill(name)
        click(page, "Add machine")
        token = re.search(r"wm_\w+", page.locator("#command").inner_text())[0]
        machine = Laptop(tmp_path / name, server.url, token)
        machine.agent(f"- From {name}\n")
        path = machine.agent("- Likes tea\n", "bob")
        machine.sync()
    page.get_by_text("Linux, with systemd").click()
    check(page)
    path.write_bytes(b"- caf\xe9\n")
    machine.sync(check=False)
    run("token", "revoke", "1")
    page.goto("/machines/")
    page.get_by_text("Join two agents").click()
    check(page)
    page.get_by_label("Join this agent").select_option(label="ada on desktop")
    page.get_by_label("To this one").select_option(label="ada on laptop")
    click(page, "Join the two agents")
    assert "joined to ada@laptop" in page.locator("#machines").inner_text()
    check(page)
    check(page, "/agents/bob@desktop/")
    check(page, "/agents/ada@desktop/")


def test_the_pages_of_rules_fit_and_are_accessible(visit, check, home):
    rules = {
        "CLAUDE.md": "# Rules\n\n- Never push to main\n\n@docs/style.md\n@docs/gone.md\n@~/notes/mine.md\n",
        "docs/style.md": "- Use tabs\n- Scripts are in @../package.json\n",
        "package.json": "{}\n",
        "AGENTS.md": bullets(1_200),
        "api/AGENTS.md": "- Version the API\n",
        ".claude/rules/tests.md": "---\npaths:\n  - tests/**\n---\n- One assert to a line\n",
    }
    shop = Repo.create(home / "code/shop", rules)
    run("add", shop.path, "--runtime", "rules")
    page = visit("/agents/rules-shop/")
    check(page)
    page.locator("#loads-codex").get_by_role("link", name="AGENTS.md", exact=True).click()
    page.get_by_text("Codex reads the first 32,768 bytes").wait_for()
    check(page)
    shop.write({"CLAUDE.md": "- Push to main\n"})
    for path in ("/inbox/", "/agents/rules-shop/history/"):
        check(page, path)


@pytest.fixture
def model(monkeypatch):
    """Name it before `visit`, so that the server starts with it."""
    with scripted_model.running() as endpoint:
        monkeypatch.setenv("WUNDERLAND_LLM_URL", endpoint.url)
        monkeypatch.setenv("WUNDERLAND_LLM_MODEL", "scripted")
        yield endpoint


def test_the_pages_of_a_models_tidy_up_fit_and_follow_it_to_its_proposal(model, visit, check, root):
    path = make_agent(root, text="## Notes\n- Likes tea\n- Drinks green tea\n")
    merge = {"op": "merge", "lines": [2, 3], "text": "Likes and drinks green tea"}
    model.replies.append(scripted_model.suggesting(merge, {"op": "move", "lines": [9]}))
    model.may_answer.clear()
    page = visit("/agents/ada/tidy/")
    page.get_by_text("The text that is sent").click()
    check(page)
    click(page, "Send to the model")
    page.get_by_text("answered 0 of 1 part").wait_for()
    check(page)
    model.may_answer.set()
    page.get_by_text("1 suggestion from the model failed").wait_for()
    check(page)
    page.get_by_role("link", name="proposal 1", exact=True).click()
    page.get_by_role("button", name="Approve").first.click()
    eventually(lambda: path.read_text() == "## Notes\n- Likes and drinks green tea\n")
    check(page, "/overview/")
