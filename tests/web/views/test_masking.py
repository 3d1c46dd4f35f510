"""A value that only the label above it gives away is masked wherever a page quotes its line."""

import pytest

from memory.models import Proposal
from memory.services.review import comments, proposals
from memory.services.writes import write_path
from tests.callers import live
from tests.reviewing import decide, under
from tests.support import make_agent, open_agent

pytestmark = pytest.mark.django_db
PASSWORD = "tulip-88-garden"
PHONE = "iPhone15"  # could be a password too, but has no such label
OTHER_LINES = f"## Phone\n- {PHONE}\n"


@pytest.fixture(params=["Password:\n{}\n", "- Password:\n- `{}`\n", "Password:\n```\n{}\n```\n"])
def text(request):
    return f"{OTHER_LINES}\n{request.param.format(PASSWORD)}"


def assert_masked(web, *addresses):
    for address in addresses:
        page = web.get(address).text.partition("The whole text of version")[0]  # that is as in the editor
        assert "••••" in page, address
        assert PASSWORD not in page, address


def test_it_is_masked_while_the_memory_has_it(web, root, text):
    make_agent(root, text=OTHER_LINES)
    live().rewrite(text)
    comments.start(open_agent(), "Is this needed?", line=PASSWORD)
    own_pages = ["review/", "blame/", "history/2/", "activity/", "activity/?q=tulip"]
    assert_masked(web, "/inbox/", "/search/?q=tulip", *(f"/agents/ada/{page}" for page in own_pages))
    for page in ("blame/", "history/2/"):
        assert PHONE in web.get(f"/agents/ada/{page}").text


def test_it_stays_masked_after_its_removal(web, root, text):
    make_agent(root, text=text)
    comments.start(open_agent(), "Is this needed?", line=PASSWORD)
    for later in ("- base\n", "- base\n- more\n"):
        write_path.save(open_agent(), later)
    own_pages = ["removed/", "history/2/", "review/", "activity/?q=tulip"]
    assert_masked(web, "/search/?q=tulip&history=on", *(f"/agents/ada/{page}" for page in own_pages))
    assert PHONE in web.get("/agents/ada/removed/").text


def test_it_is_masked_in_a_proposal_and_after_its_rejection(web, root, text):
    under("review", root, OTHER_LINES)
    answer = live().rewrite(text)
    address = f"/agents/ada/proposals/{answer['proposal_id']}/"
    assert_masked(web, "/inbox/")
    decide(proposals.reject, answer, "No passwords")
    assert_masked(web, address, "/agents/ada/review/", "/agents/ada/activity/")


def test_it_is_masked_in_what_a_proposer_is_told(web, root, text):
    under("review", root, OTHER_LINES)
    answer = live().rewrite(f"{text}\n## Office\n- Opens at nine\n")
    decide(proposals.approve, answer, edited=f"{OTHER_LINES}\n## Office\n- Opens at nine\n")
    told = str(live().read()["proposals"])
    assert "••••" in told
    assert PASSWORD not in told
    assert_masked(web, f"/agents/ada/proposals/{Proposal.objects.get().pk}/")


def test_it_is_masked_on_both_sides_of_a_clash(web, root, text):
    path = make_agent(root, text=text)
    version = open_agent().snapshot.version
    path.write_text(text.replace(PASSWORD, f"{PASSWORD}-2"))
    mine = text.replace(PASSWORD, f"{PASSWORD}-3")
    page = web.post("/agents/ada/", {"content": mine, "version": version}).text
    clash = page.partition('<fieldset class="clash">')[2].partition("</fieldset>")[0]
    assert clash.count("••••••••") == 3
    assert PASSWORD not in clash
