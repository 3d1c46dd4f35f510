"""A fact that is stored by any route, and lost by any routes, is not said to be "Never stored"."""

import random
from contextlib import ExitStack, suppress

import pytest

from memory.core.errors import WunderlandError
from memory.models import Policy, Proposal, Role
from memory.services.agents import agent_settings, lifecycle, shared_memories
from memory.services.index import scan
from memory.services.oversight import erasure, purges, vacuum
from memory.services.retention import prune
from memory.services.review import proposals
from memory.services.sessions import activity, buffers, explain
from memory.services.writes import write_path
from tests.callers import live, local
from tests.clock import days_later
from tests.reviewing import sign_off
from tests.support import bullets, make_agent, open_agent, owner, teammate

FACT = "heron staging server"
LINES = [f"- The {FACT} is slow\n", "- The heron\n  staging server is slow\n", f"## The {FACT}\n"]
SHARED = "rules@shared"


class Story:
    """Each public method is one route. `user` is the one for whom everything is stored."""

    def __init__(self, root, choose, clock, settings):
        self.path = make_agent(root, config={"workingMemoryShared": ["rules"], "workingMemoryTokens": 200})
        self.shared = lifecycle.create_shared("rules", owner(), "- Be kind\n").snapshot.location.memory_path
        self.user = choose([None, "ann"])
        self.line = choose(LINES)
        self.caller = live(user=self.user)
        self.clock = clock
        self.settings = settings

    def store_by_tool(self):
        self.caller.rewrite(f"- base\n{self.line}")

    def store_in_the_browser(self):
        write_path.save(open_agent(user=self.user), self.line)

    def store_by_the_library(self):
        local(user=self.user).rewrite(f"- base\n{self.line}")
        scan.scan()
        scan.all_users()

    def store_in_the_shared_memory(self):
        write_path.save(open_agent(SHARED), self.line)

    def store_as_a_proposal(self):
        agent_settings.set_policy(open_agent(), Policy.REVIEW)
        self.store_by_tool()

    def store_in_the_buffer(self):
        self.caller.store(FACT)

    def store_in_the_buffer_from_the_page(self):
        self.caller.read()
        buffers.change(open_agent(user=self.user), "page", lambda buffer: buffer.store(FACT))

    def lose_by_rewriting(self):
        self.caller.rewrite("- something else\n")
        write_path.save(open_agent(SHARED), "- Be kind\n")

    def lose_below_the_cut(self):
        for agent in (open_agent(user=self.user), open_agent(SHARED)):
            write_path.save(agent, bullets(30) + agent.snapshot.text)

    def lose_the_files(self):
        for path in (self.shared, *self.path.parent.rglob("working-memory.md")):
            path.unlink(missing_ok=True)

    def lose_to_another_encoding(self):
        self.path.write_bytes(b"- caf\xe9\n")

    def lose_by_detaching(self):
        shared_memories.detach(open_agent(), "rules")

    def lose_by_deleting_the_shared_memory(self):
        self.lose_by_detaching()
        erasure.delete_agent(open_agent(SHARED))

    def lose_by_rejecting(self):
        for proposal in Proposal.objects.all():
            proposals.reject(open_agent(user=self.user), proposal.pk, proposal.version, "No")

    def lose_by_withdrawing(self):
        for proposal in Proposal.objects.all():
            proposals.withdraw(open_agent(user=self.user), proposal)

    def lose_by_eviction(self):
        for number in range(8):
            self.caller.store(f"errand {number}")

    def lose_by_ticks(self):
        for _ in range(4):
            self.caller.begin_turn()

    def lose_with_the_session(self):
        self.clock.enter_context(days_later(2))
        buffers.drop_idle()

    def lose_with_the_log(self):
        self.clock.enter_context(days_later(31))
        buffers.drop_idle()
        self.clock.enter_context(days_later(31))
        activity.drop_old()

    def lose_by_pruning(self):
        self.lose_by_rewriting()
        for agent in (open_agent(user=self.user), open_agent(SHARED)):
            sign_off(agent, agent.memory.head.number if agent.memory.head else 0)
        self.settings.KEEP_VERSIONS_DAYS = "1"
        self.settings.KEEP_REMOVED_LINES_DAYS = "1"
        self.settings.KEEP_PROPOSALS_DAYS = "1"
        self.clock.enter_context(days_later(3))
        prune.prune()

    def lose_by_erasure(self):
        erasure.erase_user(open_agent(user="ann"))

    def lose_by_purge(self):
        purges.purge(owner(), "staging")


STORES = [name for name in vars(Story) if name.startswith("store_")]
LOSSES = [name for name in vars(Story) if name.startswith("lose_")]


@pytest.mark.django_db
@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(each, marks=pytest.mark.slow) for each in range(1, len(LOSSES)))]
)
def test_a_fact_that_was_stored_is_never_called_never_stored(root, settings, monkeypatch, store, seed):
    monkeypatch.setattr(vacuum, "compact", lambda: True)  # it cannot run in the test's transaction
    chance = random.Random(f"{store} {seed}")
    with ExitStack() as clock:
        story = Story(root, chance.choice, clock, settings)
        viewer = teammate("vi", Role.VIEWER, agent=open_agent().record)
        before = explain.explain(open_agent(), FACT)
        assert before.answers == []
        assert before.unsearched == ()
        getattr(story, store)()
        assert explain.explain(open_agent(), FACT).answers
        # Over the seeds, each loss comes first for each way of storing.
        losses = [LOSSES[(seed + 3 * STORES.index(store)) % len(LOSSES)], *chance.sample(LOSSES, 2)]
        for loss in losses:
            with suppress(WunderlandError):  # an earlier loss may have left nothing for this one to do
                getattr(story, loss)()
            for asked in (open_agent(), open_agent(user=story.user), open_agent(actor=viewer)):
                explanation = explain.explain(asked, FACT)
                assert explanation.answers or explanation.unsearched, (loss, losses)
