"""The meaning of a memory's lines, if there is a model.

The model is slow: never use this under a file lock or in a transaction.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from memory.core import files
from memory.core.caches import holds_text
from memory.core.recall import model_download, model_files, vector_store

if TYPE_CHECKING:
    from memory.core.recall.onnx_model import Embedded, Model

MOST_FACTS = 5_000  # more would take too long to embed, so words alone rank them
CHARACTERS_PER_CALL = 60_000  # of new lines, which takes one or two seconds

_CHARACTERS_PER_RUN = 20  # what a run of the model costs beyond its text
_TEXTS_PER_BATCH = 200

logger = logging.getLogger(__name__)


@dataclass
class _Call:
    is_saved: Callable[[], bool]
    characters_left: int = field(default_factory=lambda: CHARACTERS_PER_CALL)
    made: dict[str, bytes] = field(default_factory=dict)


_call: ContextVar[_Call | None] = ContextVar("call", default=None)
_loading = threading.Lock()
_in_the_background = threading.Lock()  # held while a thread embeds a large memory
_is_long_lived = False


def embed_large_memories_in_the_background() -> None:
    """For a server. A short-lived process embeds a part in each call, since a thread would end with it."""
    global _is_long_lived
    _is_long_lived = True


@contextmanager
def storing(is_saved: Callable[[], bool]) -> Iterator[None]:
    """Store the vectors that `embedded` makes within the block, as long as `is_saved` is true.

    None is kept outside such a block, or after a purge that came during it. Callers get one from
    `Snapshot.storing_vectors`.
    """
    forgotten = vector_store.last_forgotten()
    token = _call.set(_Call(lambda: vector_store.last_forgotten() == forgotten and is_saved()))
    try:
        yield
    finally:
        _call.reset(token)


def embedded(texts: Sequence[str]) -> "Embedded | None":
    """None if there is no model or no text, or if there are too many new texts for one call."""
    if not 0 < len(texts) <= MOST_FACTS:
        return None
    model = loaded()
    if model is None:
        model_download.ensure()
        return None
    from memory.core.recall.onnx_model import MOST_CHARACTERS, Embedded

    call = _call.get() or _Call(is_saved=lambda: False)
    store = vector_store.of_model(model.name)
    vectors = store.get(text for text in texts if text not in call.made) | call.made
    costs = {
        text: min(len(text), MOST_CHARACTERS) + _CHARACTERS_PER_RUN for text in texts if text not in vectors
    }
    if _is_long_lived and costs and sum(costs.values()) > call.characters_left:
        arguments = (model, list(costs), call.is_saved)
        threading.Thread(target=_store, args=arguments, name="embedding", daemon=True).start()
        return None
    new = {}
    for text, cost in costs.items():
        if call.characters_left > 0:
            call.characters_left -= cost
            vectors[text] = new[text] = model.vector(text)
    if new:
        call.made |= new
        store.put(new, call.is_saved)
    if any(text not in vectors for text in texts):
        return None
    return Embedded(model, [vectors[text] for text in texts])


def _store(model: "Model", texts: Sequence[str], is_saved: Callable[[], bool]) -> None:
    """One memory at a time, and only while it is unchanged. A later call asks again for what is missing."""
    if not _in_the_background.acquire(blocking=False):
        return
    try:
        for start in range(0, len(texts), _TEXTS_PER_BATCH):
            if not is_saved():
                return
            batch = {text: model.vector(text) for text in texts[start : start + _TEXTS_PER_BATCH]}
            vector_store.of_model(model.name).put(batch, is_saved)
    finally:
        _in_the_background.release()


def loaded() -> "Model | None":
    weights = model_files.weights()
    if weights is None:
        return None
    with _loading:
        return _load(weights, model_files.folder() / model_files.TOKENIZER, files.stamp(weights))


def why_no_model() -> str:
    """Why recall cannot go by meaning. Empty if the model is loaded."""
    if loaded():
        return ""
    if download := model_download.current():
        return download.report
    if model_files.weights():
        return "The model could not be loaded. The log says why."
    return (
        model_files.obstacle()
        or "The model is not downloaded yet. Run `wunderland-memory fetch-model` to get it."
    )


def why_not_used(facts: int) -> str:
    """Why `embedded` gave nothing for a memory with this many facts."""
    if facts > MOST_FACTS:
        return f"The memory has over {MOST_FACTS:,} facts."
    return why_no_model() or "The memory has many new lines that the model has not processed yet."


@holds_text  # the model's buffers have what it last worked on
@lru_cache(maxsize=1)
def _load(weights: Path, tokenizer: Path, _: files.Stamp | None) -> "Model | None":
    try:
        from memory.core.recall.onnx_model import Model

        return Model(weights, tokenizer)
    except Exception as error:  # onnxruntime's errors share no narrower class, and a turn must go on
        logger.warning("Recall goes by words alone, since %s could not be loaded: %s", weights, error)
        model_download.ensure(is_damaged=True)
        return None
