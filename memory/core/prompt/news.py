"""How a model is told what became of its proposals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from memory.core.messages import shorten
from memory.core.prompt.agent_prompt import AgentPrompt

_CHARACTERS_IN_A_PROMPT = 1_500  # for each decision, so that a hook's output keeps room for the memory
_SENTENCE = re.compile(r"\W*Your proposal \d+ is (?:pending|approved|rejected|superseded)\.")


@dataclass(frozen=True)
class News:
    id: int
    status: str
    reason: str

    def __str__(self) -> str:
        return f"Your proposal {self.id} is {self.status}. {self.reason}".strip()


def is_news(line: str) -> bool:
    return _SENTENCE.match(line) is not None


def section(news: Sequence[News]) -> str:
    """What `with_news` adds to a prompt."""
    return "".join(f"\n[{shorten(str(each), _CHARACTERS_IN_A_PROMPT)}]\n" for each in news)


def with_news(prompt: AgentPrompt, news: Sequence[News]) -> AgentPrompt:
    text = section(news)
    return replace(prompt, text=prompt.text + text, recalled=(prompt.recalled + text).lstrip("\n"))
