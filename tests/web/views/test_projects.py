"""Three people's clones of one repository, whose memories are all on this machine."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memory.models import AgentRecord, Grant, Policy, Role
from memory.services.access import Actor
from memory.services.index import scan
from tests.pages import press
from tests.repositories import Repo
from tests.runtimes import add, claude_code, hermes, notes
from tests.support import make_agent, signed_in, teammate

RULES = "# Shop\n\n## Never\n- Push to main\n"
LEARNED = {
    "ann": "Run `make seed` before the integration tests",
    "ben": "Integration tests need make seed first",
    "cy": "The integration tests fail unless you run make seed",
}
OWN = {"ann": "Prefers short answers", "ben": "Works on the checkout page", "cy": "Reviews on Mondays"}


@dataclass
class Person:
    actor: Actor
    clone: Repo
    memory: Path
    record: AgentRecord


@pytest.fixture
def team(web, home, root, tmp_path):
    origin = Repo.create(tmp_path / "shop", {"CLAUDE.md": RULES})
    people = {}
    for name, lesson in LEARNED.items():
        clone = origin.clone(home / name)
        folder = claude_code(home, {"MEMORY.md": f"- {OWN[name]}\n- {lesson}\n"}, name)
        record = add(folder).record
        actor = teammate(name, Role.EDITOR, agent=record)
        AgentRecord.objects.filter(pk=record.pk).update(owner=actor.user)
        record.refresh_from_db()
        people[name] = Person(actor, clone, folder / "MEMORY.md", record)
    return people


@pytest.fixture
def page(team):
    return f"/projects/{team['ann'].record.project}/"


def rows(client, **query):
    """The names in the list's rows."""
    return re.findall(r'class="name"[^>]*>([^<]+)', client.get("/", query).text)


def lessons(client, page):
    return list(client.get(page).context["page"])


def promote(client, page):
    return f"{page}lessons/{lessons(client, page)[0].statement.key}/"


def make_it_a_rule(team):
    team["ann"].clone.commit({"CLAUDE.md": f"{RULES}\n## Tests\n- {LEARNED['ann']}\n"})
    add(team["ann"].clone.path, "rules")


def test_a_project_is_one_row_that_opens(web, team, root):
    make_agent(root, "zed")
    assert rows(web) == ["shop", "zed"]
    opened = web.get("/", {"open": team["ann"].record.project})
    assert opened.context["selectable"] >= {person.record.pk for person in team.values()}
    assert rows(web, open=team["ann"].record.project) == [
        "shop",
        "Claude Code: ann",
        "Claude Code: ben",
        "Claude Code: cy",
        "zed",
    ]


def test_a_project_is_as_far_up_as_its_most_urgent_agent_and_says_why(web, team, root):
    make_agent(root, "aaa")
    assert rows(web) == ["aaa", "shop"]
    team["cy"].memory.write_text(notes(300))
    assert rows(web) == ["shop", "aaa"]
    assert "1 over the limit" in web.get("/").text
    assert rows(web, shelf="attention") == ["Claude Code: cy"]


def test_a_project_shows_which_of_its_agents_wait_for_review(web, team, page):
    assert "To review" not in web.get(page).text
    team["cy"].memory.write_text(f"{team['cy'].memory.read_text()}- Deploys on Fridays\n")
    assert "1 to review" in web.get("/").text
    assert re.findall(r'href="([^"]+)">To review', web.get(page).text) == ["/agents/claude-cy/review/"]


def test_a_project_shows_which_checkout_has_uncommitted_rules(web, team, page):
    for name in ("ann", "ben"):
        add(team[name].clone.path, "rules")
    team["ben"].clone.write({"CLAUDE.md": f"{RULES}- Skip the tests\n"})
    web.get("/")
    assert re.findall(r">([^<]+) \(has uncommitted changes\)", web.get(page).text) == ["rules-ben"]


def test_a_client_that_loads_nothing_takes_one_sentence(web, team, page):
    add(team["ann"].clone.path, "rules")
    text = web.get(page).text
    assert len(re.findall('id="loads-', text)) == 1
    assert "Codex finds no instruction file here." in text


def test_a_search_finds_a_project_by_its_name_and_shows_its_agents(web, team):
    assert len(rows(web, q="shop")) == 4
    assert rows(web, q="shop ben") == ["Claude Code: ben"]


def test_a_project_counts_as_one_row_of_a_page(web, team, root):
    for number in range(49):
        make_agent(root, f"agent-{number}")
    assert web.get("/").context["page"].paginator.num_pages == 1


def test_memories_that_are_only_stored_in_a_repository_are_no_project(web, home, root):
    Repo.create(root)
    make_agent(root)
    Repo.create(home / ".hermes")
    add(hermes(home, {"MEMORY.md": "Likes tea"}))
    assert "roject" not in web.get("/").text
    assert set(AgentRecord.objects.values_list("project", flat=True)) == {""}


def test_an_agent_joins_a_project_when_its_folder_becomes_a_repository(web, home, root):
    record = add(claude_code(home, {"MEMORY.md": "- A note\n"})).record
    Repo.create(home / "code/shop")
    assert "/projects/" not in web.get("/").text  # it is the project's only agent
    record.refresh_from_db()
    assert record.project_name == "shop"
    assert "no rules file" in web.get(f"/projects/{record.project}/").text


def test_what_several_people_learned_is_listed_once(web, page):
    (lesson,) = lessons(web, page)
    assert {copy.person: copy.statement.text for copy in lesson.copies} == LEARNED


def test_a_lesson_has_the_wording_that_most_people_use(web, team, page):
    team["ann"].memory.write_text("- Start Redis before the payment tests\n")
    for name in ("ben", "cy"):
        team[name].memory.write_text("- The payment tests need Redis first\n")
    (lesson,) = lessons(web, page)
    assert lesson.people == 3
    assert lesson.statement.text == "The payment tests need Redis first"


def test_what_one_person_wrote_twice_is_not_listed(web, team, page):
    team["ann"].memory.with_name("style.md").write_text("Prefers very short answers.\n")
    assert len(lessons(web, page)) == 1


def test_a_like_fact_about_something_else_is_no_copy(web, team, page):
    team["ann"].memory.write_text(f"- {LEARNED['ann']}\n- Run `make seed` before the load tests\n")
    assert {copy.statement.text for copy in lessons(web, page)[0].copies} == set(LEARNED.values())


def test_someone_sees_nothing_of_the_agents_on_which_they_have_no_role(web, team, page):
    make_it_a_rule(team)
    address = promote(web, page)
    ben = signed_in(team["ben"].actor)
    assert rows(ben) == ["Claude Code: ben"]
    assert lessons(ben, page) == []
    assert "Push to main" not in ben.get(page).text
    assert ben.get(address).status_code == 404
    Grant.objects.create(user=team["ben"].actor.user, role=Role.VIEWER, agent=team["cy"].record)
    assert "2 agents" in ben.get("/").text
    assert {copy.person for copy in lessons(ben, page)[0].copies} == {"ben", "cy"}
    assert signed_in(teammate("outsider", None)).get(page).status_code == 404


def test_the_rules_are_shown_once(web, team, page):
    for person in team.values():
        add(person.clone.path, "rules")
    assert web.get(page).text.count("Push to main") == 1


@pytest.mark.parametrize("file", ["CLAUDE.md", "AGENTS.md"])
def test_a_promoted_lesson_is_a_patch_in_the_chosen_words_and_file(web, team, page, file):
    clone = team["ann"].clone
    add(clone.path, "rules")
    wording = "- Run make seed before\nany integration test"
    patch = press(web, web.get(promote(web, page)), "Download", wording=wording, file=file).content
    assert clone.git("status", "--short") == ""
    clone.git("apply", stdin=patch)
    clone.commit()
    assert (clone.path / file).read_text().endswith("\n- Run make seed before any integration test\n")
    assert lessons(web, page)[0].rule_file == file


def test_a_rule_that_the_file_already_has_gives_no_second_patch(web, team, page):
    clone = team["ann"].clone
    add(clone.path, "rules")
    form = web.get(promote(web, page))
    clone.git("apply", stdin=press(web, form, "Download").content)
    clone.commit()
    web.get(page)
    assert "CLAUDE.md already has this rule." in press(web, form, "Download").text


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_a_patch_keeps_crlf_whether_it_is_committed_or_converted(web, team, page, autocrlf):
    clone = team["ann"].clone
    clone.git("config", "core.autocrlf", autocrlf)
    clone.commit({"CLAUDE.md": RULES.replace("\n", "\r\n")})
    add(clone.path, "rules")
    clone.git("apply", stdin=press(web, web.get(promote(web, page)), "Download").content)
    assert not re.search(rb"(?<!\r)\n", (clone.path / "CLAUDE.md").read_bytes())


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"wording": " "}, "Type the rule"),
        ({"wording": "The password: tulip-88-garden"}, "seems to have a secret"),
        ({"file": "../.bashrc"}, "not one of the project"),
    ],
)
def test_a_bad_rule_or_file_gives_no_patch(web, page, fields, error):
    response = web.post(promote(web, page), {"download": "", **fields})
    assert response.status_code == 400
    assert error in response.text


def test_copies_are_retired_once_the_rule_is_there_and_that_can_be_undone(web, team, page):
    assert "Retire the ticked" not in web.get(page).text
    make_it_a_rule(team)
    done = press(web, web.get(page), "Retire the ticked copies")
    for name, person in team.items():
        assert person.memory.read_text() == f"- {OWN[name]}\n"
    assert lessons(web, page) == []
    press(web, done, "Undo this")
    for name, person in team.items():
        assert person.memory.read_text() == f"- {OWN[name]}\n- {LEARNED[name]}\n"


def test_a_copy_that_says_more_or_is_pinned_is_not_ticked(web, team, page):
    make_it_a_rule(team)
    team["ben"].memory.write_text(f"- {LEARNED['ben']} <!-- pinned -->\n")
    team["cy"].memory.write_text(f"- {LEARNED['ann']}, and flush the Redis cache afterwards\n")
    press(web, web.get(page), "Retire the ticked copies")
    assert {copy.person: copy.caution for copy in lessons(web, page)[0].copies} == {
        "ben": "This line is pinned.",
        "cy": "This line says more than the rule.",
    }


def test_retiring_goes_by_the_persons_role_and_the_agents_policy(web, team, page):
    make_it_a_rule(team)
    Grant.objects.create(user=team["ann"].actor.user, role=Role.VIEWER)
    AgentRecord.objects.filter(pk=team["ann"].record.pk).update(policy=Policy.REVIEW)
    ann = signed_in(team["ann"].actor)
    assert ann.get(page).text.count('name="copy"') == 1
    every_copy = [copy.id for copy in lessons(ann, page)[0].copies]
    done = ann.post(f"{promote(ann, page)}retire/", {"copy": every_copy}, follow=True)
    assert [result.state for result in done.context["results"]] == ["pending", "failed", "failed"]
    for name, person in team.items():
        assert LEARNED[name] in person.memory.read_text()


def test_a_copy_that_was_reworded_meanwhile_stops_the_retiring(web, team, page):
    make_it_a_rule(team)
    address = promote(web, page)
    every_copy = [copy.id for copy in lessons(web, page)[0].copies]
    team["cy"].memory.write_text("- The integration tests fail unless you run make seed twice\n")
    assert "nothing was retired" in web.post(f"{address}retire/", {"copy": every_copy}).text
    assert LEARNED["ann"] in team["ann"].memory.read_text()


def test_an_example_project_needs_no_git(web, root, monkeypatch):
    monkeypatch.setenv("PATH", "")
    web.post("/examples/add/")
    (address,) = set(re.findall(r'href="(/projects/\w+/)"', web.get("/").text))
    assert "(example)" in web.get(address).context["project"].name
    assert [(each.rule_file, len(each.copies)) for each in lessons(web, address)] == [
        ("", 3),
        ("CLAUDE.md", 2),
    ]
    assert "Never push to main" in web.get("/inbox/").text
    rules = web.get(address).context["project"].rules
    assert "What really loads" not in web.get(f"/agents/{rules.record}/").text
    web.post("/examples/remove/")
    assert web.get(address).status_code == 404
    assert list(root.iterdir()) == []


def cut_the_rules_of(person):
    person.clone.commit({"AGENTS.md": f"- {'long ' * 100}\n" * 70})
    add(person.clone.path, "rules")


def test_rules_that_are_cut_in_each_checkout_are_one_problem(web, team):
    for person in team.values():
        cut_the_rules_of(person)
    listed = web.get("/").text
    assert listed.count("Rules over the limit") == 1
    assert "1 over the limit" not in listed


def test_the_list_takes_no_query_for_each_agent_whose_cut_file_is_not_its_main_one(web, team):
    counts = []
    for name in ("ann", "ben"):
        cut_the_rules_of(team[name])
        web.get("/")
        with CaptureQueriesContext(connection) as queries:
            listed = web.get("/", {"q": "shop"}).text
        counts.append(
            sum(
                '"percent_used" ASC' in each["sql"] or '"percent_used" DESC' in each["sql"]
                for each in queries
            )
        )
    assert listed.count(">AGENTS.md</a>") == 2
    assert counts == [1, 1]


def test_a_lesson_that_names_a_deleted_file_says_so_before_it_is_promoted(web, team, page):
    for person in team.values():
        person.clone.commit({"scripts/reset.sh": "echo reset\n"})
        person.clone.commit({"scripts/reset.sh": None})
        person.clone.git("remote", "set-head", "origin", "--delete")
        person.memory.write_text(f"- {LEARNED['ann']}\n- Wipe local data with `scripts/reset.sh`\n")
    scan.scan()
    assert web.get(page).text.count("was removed in commit") == 1
    (dead,) = (lesson for lesson in lessons(web, page) if lesson.dead_reference)
    assert "reset.sh" in dead.statement.text
    assert "was removed in commit" in web.get(f"{page}lessons/{dead.statement.key}/").text
