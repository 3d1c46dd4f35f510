import pytest

from memory.services.review import comments
from memory.services.review.inbox import Inbox
from tests.support import make_agent, open_agent, owner, teammate

pytestmark = pytest.mark.django_db


def test_a_thread_follows_its_line_and_a_reply_reaches_the_inbox(root):
    path = make_agent(root)
    mate = teammate()
    thread = comments.start(open_agent(), "Still true?", line="- base")
    assert not Inbox(owner()).replies()
    comments.reply(open_agent("ada", mate), thread.pk, "Yes")
    assert list(Inbox(owner()).replies()) == [thread]
    path.write_text("- top\n- base <!-- pinned -->\n")
    assert comments.threads(open_agent())[0].number == 2
    comments.resolve(open_agent(), thread.pk)
    path.write_text("- top\n")
    assert comments.threads(open_agent())[0].number is None
    assert list(Inbox(owner()).replies()) == []
