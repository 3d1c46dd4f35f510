"""A tidy-up with the team's own model: what it would send, and starting, following and cancelling it.

A run is a thread or a command, and a `TidyRun` row through which any process can follow and cancel it.
It holds no lock and no transaction while the model works.
"""

import logging
import threading
import time
from dataclasses import dataclass
from datetime import date

from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from memory.core.errors import Conflict, InvalidInput, Outdated, WunderlandError
from memory.core.findings.kinds import Finding
from memory.core.markdown.outline import outline
from memory.core.merge import operations
from memory.core.model_tidying import answers, questions
from memory.core.model_tidying.questions import SentLine
from memory.core.prompt.standing import first_section
from memory.models import Action, MemoryRecord, Proposal, Role, RunState, TidyRun
from memory.services import audit, database, llm_endpoint
from memory.services.access import OpenAgent
from memory.services.history import lines
from memory.services.llm_endpoint import Endpoint, ModelFailed
from memory.services.review import open_findings
from memory.services.tidying import proposals
from memory.services.tidying.safe_fixes import safe_fixes

_REPORT_SECONDS = 1.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What a run sends, and where."""

    endpoint: Endpoint
    lines: list[SentLine]
    first_heading: int | None  # the number of the line under which standing facts go

    @property
    def text(self) -> str:
        return "\n".join(line.as_sent for line in self.lines)


def request_for(agent: OpenAgent) -> Request:
    """What a run would send. Raises the error with which a run would be refused."""
    proposals.check_allowed(agent)
    endpoint = llm_endpoint.configured()
    if endpoint is None:
        raise InvalidInput(
            "No model is set. An admin sets one with WUNDERLAND_LLM_URL and WUNDERLAND_LLM_MODEL."
        )
    text = agent.snapshot.layout.outlined(agent.snapshot.text)
    shape = outline(text)
    # While a memory fits, every line arrives, and moving one would gain nothing.
    standing = first_section(shape) if agent.memory.lines_cut else range(0)
    depth = shape.parents[standing.stop] if standing else None
    heading = next((at for at in standing if at in shape.levels and shape.parents[at] == depth), None)
    sent = questions.lines_to_send(text, _days_written(agent), None if heading is None else standing.stop + 1)
    questions.check_size(sent)
    return Request(endpoint, sent, None if heading is None else heading + 1)


def latest(agent: OpenAgent) -> TidyRun | None:
    return TidyRun.objects.filter(memory_id=agent.memory.pk).first()


def start(agent: OpenAgent, version: str) -> None:
    """Run in a thread. `version` is that of the text which the person was shown."""
    request = request_for(agent)
    if version != agent.snapshot.version:
        raise Outdated("The memory has changed, so nothing was sent. Look at what would be sent now.")
    if not request.lines:
        raise InvalidInput("This memory has no line for the model, so nothing was sent.")
    run = claim(agent, request, latest(agent))

    def work() -> None:
        try:
            carry_out(run, agent, request)
        except WunderlandError:
            pass  # the run's row says why
        except Exception:
            logger.exception("The tidy-up of %s failed.", agent.memory)
        finally:
            connection.close()

    threading.Thread(target=work, name="tidy-up", daemon=True).start()


def cancel(agent: OpenAgent) -> bool:
    """False if no run was left to cancel."""
    agent.require(Role.EDITOR)
    running = TidyRun.objects.filter(memory_id=agent.memory.pk, state=RunState.RUNNING)
    return bool(running.update(state=RunState.CANCELLED))


def claim(agent: OpenAgent, request: Request, previous: TidyRun | None) -> TidyRun:
    """Replace the row of `previous` with a new one. A memory has one row, so only one caller can succeed."""
    taken = Conflict(
        "The model is already tidying this memory. Wait for it, or cancel it on the Tidy up page."
    )
    if previous and previous.is_running:
        raise taken
    try:
        with transaction.atomic():
            if previous:
                TidyRun.objects.filter(pk=previous.pk).delete()
            run = TidyRun.objects.create(memory=agent.memory, head_id=agent.memory.head_id)
            detail = f"Asked the model at {request.endpoint.url} for a tidy-up"
            audit.record(agent.actor.name, Action.PROPOSE, detail, agent.memory)
    except IntegrityError:
        raise taken from None
    return run


def carry_out(run: TidyRun, agent: OpenAgent, request: Request) -> Proposal | None:
    """Propose the safe fixes and the model's together. If any part fails, nothing is proposed."""
    row = TidyRun.objects.filter(pk=run.pk)
    try:
        with database.reporting_faults():
            proposal = _proposed(run, agent, request)
    except BaseException as error:  # Ctrl-C too, so that the next run need not wait
        problem = str(error) if isinstance(error, WunderlandError) else "It stopped unexpectedly. Try again."
        row.filter(state=RunState.RUNNING).update(state=RunState.FAILED, problem=problem)
        raise
    row.update(state=RunState.FINISHED, dropped=run.dropped, proposal=proposal)
    return proposal


def _proposed(run: TidyRun, agent: OpenAgent, request: Request) -> Proposal | None:
    text, layout = agent.snapshot.text, agent.snapshot.layout
    reported_at = 0.0

    def report() -> None:
        """Also stops a run that was cancelled. An erasure deletes the row, and so stops it too."""
        nonlocal reported_at
        reported_at = time.monotonic()
        running = TidyRun.objects.filter(pk=run.pk, state=RunState.RUNNING)
        if not running.update(reported_at=timezone.now(), parts=run.parts, parts_done=run.parts_done):
            raise Conflict("The tidy-up was cancelled.")
        if not MemoryRecord.objects.filter(pk=agent.memory.pk, purges=agent.memory.purges).exists():
            raise Conflict("Text was purged from this agent meanwhile, so the tidy-up stopped. Try again.")

    def meanwhile() -> None:
        if time.monotonic() - reported_at >= _REPORT_SECONDS:
            report()

    parts = questions.in_parts(layout.outlined(text), request.lines, meanwhile)
    run.parts = len(parts)
    given = 0
    passed: list[operations.Operation] = []
    for part in parts:
        report()
        answer = request.endpoint.ask(questions.INSTRUCTIONS, questions.question(part), meanwhile)
        found = answers.operations_in(answer)
        if found is None:
            raise ModelFailed(
                f"{request.endpoint.model} did not answer with a list of operations. "
                "Try again, or use a larger model."
            )
        given += len(found)
        passed += filter(None, (answers.checked(each, part, request.first_heading) for each in found))
        run.parts_done += 1
    for pair in open_findings.kept_pairs(agent):
        passed = [each for each in passed if not _decides_between(each, pair)]
    usable = operations.usable(text, passed, layout)
    run.dropped = given - len(usable)
    wanted = [*safe_fixes(agent), *usable]
    report()
    return proposals.propose(agent, wanted, text)


def _decides_between(operation: operations.Operation, pair: Finding) -> bool:
    """Whether it joins the two sides, or drops one for the other."""
    named = {*operation.lines, *operation.relies_on}
    names_both = not named.isdisjoint(pair.lines) and not named.isdisjoint(pair.other_lines)
    return names_both and operation.kind is not operations.OperationKind.MOVE


def _days_written(agent: OpenAgent) -> dict[int, date]:
    """The day on which each line was written, by its number.

    It is not known for a file that was found as it is, or for a line that was approved on a later day.
    """
    text = agent.snapshot.text
    if not agent.snapshot.has_file:
        return {}
    proposed_at = dict(agent.memory.proposals.values_list("pk", "created_at"))
    days = {}
    for line in lines.blame(agent.memory, text, [index + 1 for index in outline(text).written]):
        version = line.version
        if version is None or (version.number == 1 and version.has_happened):
            continue
        day = version.created_at.date()
        if proposed_at.get(version.proposal_id or 0, version.created_at).date() == day:
            days[line.number] = day
    return days
