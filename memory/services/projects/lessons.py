"""Finds the lessons that several people's memories share, promotes one to a rule, and retires its copies."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from memory.core import rule_patch
from memory.core.errors import InvalidInput, NotFound, Outdated
from memory.core.findings.kinds import FindingKind
from memory.core.findings.lessons import Statement, agreeing, matches, statements_in
from memory.core.findings.secrets import secret_in
from memory.core.markdown.equivalence import statement
from memory.core.merge.rearrange import rearranged
from memory.core.recall import embedder
from memory.core.runtimes.rules_survey import Survey, Surveyed
from memory.core.text import accept, split_lines
from memory.models import Correction, MemoryRecord, Role, Version
from memory.services import purged_text
from memory.services.agents import fleet
from memory.services.index import project_rules
from memory.services.oversight import corrections
from memory.services.projects.members import OpenProject

MOST_STATEMENTS = 4_000  # from memories, split equally among people. Rules add a quarter more
_MOST_FILES = 1_000
_MOST_OWN_TERMS = 3  # a copy with more terms that its rule lacks says more than the rule
_USUAL_FILES = ("CLAUDE.md", "AGENTS.md", "GEMINI.md")


@dataclass(frozen=True)
class Copy:
    """A lesson as one memory has it."""

    person: str
    version: Version
    statement: Statement
    obstacle: str = ""  # why the actor cannot retire it
    caution: str = ""  # why it may be better to keep it

    @property
    def id(self) -> str:
        return f"{self.version.memory_id}-{self.statement.key}"


@dataclass(frozen=True)
class Lesson:
    copies: Sequence[Copy]  # the most typical wording first
    rule: Statement | None  # the rule that says the same, if there is one
    rule_file: str

    @property
    def statement(self) -> Statement:
        return self.copies[0].statement

    @property
    def people(self) -> int:
        return len({copy.person for copy in self.copies})

    @property
    def dead_reference(self) -> str:
        """The finding's message, if a copy names a path that is gone. That would make a bad rule."""
        for copy in self.copies:
            for finding in copy.version.memory.findings:
                if (
                    finding.kind is FindingKind.DEAD_REFERENCE
                    and finding.line
                    and finding.line - 1 in copy.statement.lines
                ):
                    return finding.message
        return ""

    @property
    def can_be_retired(self) -> bool:
        return not all(copy.obstacle for copy in self.copies)


def of_project(project: OpenProject) -> list[Lesson]:
    """The lessons that at least two people's memories have, or that a memory shares with the rules."""
    files = project.rules.files if project.rules else []
    rules = [(file.name, each) for file in files for each in statements_in(file.text)][: MOST_STATEMENTS // 4]
    if len(project.people) < 2 and not rules:
        return []
    copies = _copies(project)
    heads = {copy.version.pk: copy.version.memory.purges for copy in copies}

    def is_saved() -> bool:
        return dict(MemoryRecord.objects.filter(head__in=heads).values_list("head", "purges")) == heads

    statements = [*(copy.statement for copy in copies), *(rule for _, rule in rules)]
    with embedder.storing(is_saved):
        same = matches(statements)

    # A lesson is one central statement and its direct matches, so that a chain of similar statements cannot
    # join unrelated ones. Rules become centres first, and then the statements that the most people match.
    def people_with(place: int) -> int:
        return len({copies[other].person for other in (place, *same[place]) if other < len(copies)})

    times_said = Counter(each.terms for each in statements)

    def rank(place: int) -> tuple[bool, int, int, int]:
        return place < len(copies), -people_with(place), -times_said[statements[place].terms], place

    taken: set[int] = set()
    lessons = []
    for centre in sorted(same, key=rank):
        if centre in taken:
            continue
        is_rule = centre >= len(copies)
        near = set(same[centre])
        if is_rule:  # a rule may match only some copies, so include their matches too
            near.update(*(same[place] for place in same[centre] if place < len(copies)))
        others = agreeing(statements, centre, (place for place in near - taken if place < len(copies)))
        places = others if is_rule else [centre, *others]
        file, rule = rules[centre - len(copies)] if is_rule else ("", None)
        lesson = Lesson([copies[place] for place in places], rule, file)
        if lesson.people >= (1 if is_rule else 2):
            taken.update(places)
            lessons.append(lesson)
    return _with_obstacles(project, sorted(lessons, key=lambda lesson: -lesson.people))


def find(project: OpenProject, key: str) -> Lesson:
    """Find a lesson by the key of any of its copies."""
    for lesson in of_project(project):
        if any(copy.statement.key == key for copy in lesson.copies):
            return lesson
    raise NotFound(
        "The memories no longer share this lesson. The project's page lists the lessons that they share now."
    )


def target_files(project: OpenProject) -> dict[str, str | None]:
    """The text of each file that a rule can go to, or None for one that would be new."""
    texts: dict[str, str | None] = (
        {file.name: file.text for file in project.rules.files} if project.rules else {}
    )
    return texts | {name: None for name in _USUAL_FILES if name not in texts}


def checked_wording(wording: str) -> str:
    rule = statement(" ".join(accept(wording, "The rule").split()))
    if not rule:
        raise InvalidInput("Type the rule.")
    if secret_in(rule):
        raise InvalidInput("The rule seems to have a secret, which git would keep for good. Take it out.")
    purged_text.refuse_purged(rule)
    return rule


def patch(project: OpenProject, file: str, rule: str) -> str:
    """A patch that adds the rule. Nothing is written, since changes to rules go through git."""
    targets = target_files(project)
    if file not in targets:
        raise InvalidInput("That file is not one of the project's rules files. Choose one from the list.")
    if f"- {rule}" in split_lines(targets[file] or ""):
        raise InvalidInput(f"{file} already has this rule.")
    survey = project.rules.survey if project.rules else Survey()
    has_crlf = survey.files.get(file.removeprefix(survey.folder), Surveyed()).crlf
    return rule_patch.patch(file, targets[file], rule, "\r\n" if has_crlf else "\n")


def retire(project: OpenProject, key: str, chosen: Collection[str]) -> Correction:
    """Remove the chosen copies from their memories, as one correction that can be undone."""
    if not chosen:
        raise InvalidInput("Tick at least one copy.")
    fleet.catch_up(project.actor)
    lesson = find(project, key)
    copies = [copy for copy in lesson.copies if copy.id in chosen]
    if {copy.id for copy in copies} != set(chosen):
        raise Outdated("A copy has changed since you saw it, so nothing was retired. Reload the page.")
    lines: dict[int, list[int]] = defaultdict(list)
    for copy in copies:
        lines[copy.version.memory_id] += copy.statement.lines
    return corrections.retire(
        project.actor,
        (lesson.rule or lesson.statement).text,
        {copy.version.memory_id: copy.version.number for copy in copies},
        lambda version: rearranged(version.text.content, dropped=lines[version.memory_id]),
    )


def _copies(project: OpenProject) -> list[Copy]:
    """Each person's statements. If there are too many, the most recently changed files come first."""
    copies = []
    for person, records in project.people.items():
        memories = MemoryRecord.objects.filter(agent__in=records, end_user=None, has_file=True)
        heads = Version.objects.filter(pk__in=memories.values("head")).select_related(
            "memory__agent", "stored_text"
        )
        own: list[Copy] = []
        room = MOST_STATEMENTS // len(project.people)
        for version in heads.order_by("-pk")[: max(_MOST_FILES // len(project.people), 1)]:
            if len(own) < room:
                own += [Copy(person, version, each) for each in statements_in(version.text.content)]
        copies += own[:room]
    return copies


def _with_obstacles(project: OpenProject, lessons: list[Lesson]) -> list[Lesson]:
    editable = set(
        fleet.visible(project.actor, Role.EDITOR).filter(project=project.id).values_list("pk", flat=True)
    )
    rule_keys: dict[str, set[str]] = {}  # by machine, where the actor can see that machine's rules
    if any(lesson.rule for lesson in lessons):
        for machine in {record.machine for record in project.copies_of_rules}:
            if rules := project_rules.among(project.records.filter(machine=machine)):
                rule_keys[machine] = {each.key for file in rules.files for each in statements_in(file.text)}

    def with_notes(copy: Copy, rule: Statement | None) -> Copy:
        if obstacle := corrections.obstacle_in(copy.version.memory, editable):
            return replace(copy, obstacle=obstacle)
        agent = copy.version.memory.agent
        if rule and agent.machine in rule_keys and rule.key not in rule_keys[agent.machine]:
            return replace(copy, caution="This checkout does not have the rule yet.")
        if rule and len(set(copy.statement.terms) - set(rule.terms)) > _MOST_OWN_TERMS:
            return replace(copy, caution="This line says more than the rule.")
        return replace(copy, caution="This line is pinned.") if copy.statement.pinned else copy

    return [replace(each, copies=[with_notes(copy, each.rule) for copy in each.copies]) for each in lessons]
