"""The program that downloads the embedding model. `model_download` starts it, and reads its state.

The model gets its place only once it has been loaded, so no other process sees a partial or damaged one.
"""

import shutil
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from memory.core.environment import environment
from memory.core.errors import Unavailable
from memory.core.messages import shorten
from memory.core.recall import model_download, model_files
from memory.core.recall.model_download import Download

_MOST_SECONDS = 60 * 60
_SECONDS_BETWEEN_STATES = 0.5


class _Progress:
    """As much of a tqdm bar as huggingface_hub uses."""

    done = 0
    total = 0

    def __init__(self, total: int | None = None, initial: int = 0, **_: Any) -> None:
        _Progress.done = initial
        _Progress.total = total or 0

    def update(self, count: int) -> None:
        _Progress.done += count

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def main() -> None:
    download = replace(model_download.current() or Download(), problem="")
    problems: list[str] = []

    def work() -> None:
        try:
            _install()
        except Exception as error:  # the hub, its HTTP client, onnxruntime and the disk share no other class
            problems.append(_explained(error))

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    deadline = time.monotonic() + _MOST_SECONDS
    while worker.is_alive() and time.monotonic() < deadline:
        with suppress(OSError):  # Windows refuses while another process reads the file
            replace(download, done=_Progress.done, total=_Progress.total).save()
        worker.join(_SECONDS_BETWEEN_STATES)
    if worker.is_alive():
        problems.append("The download took over an hour.")
    if problems:
        replace(download, problem=problems[0]).save()
    else:
        model_download.state_path().unlink(missing_ok=True)


def _install() -> None:
    try:
        from memory.core.recall.onnx_model import Model
    except ImportError as error:
        raise Unavailable(f"The semantic extra does not work on this machine: {error}") from error

    home = model_files.folder()
    if weights := model_files.weights():
        with suppress(Exception):  # it is damaged, so it is replaced
            Model(weights, home / model_files.TOKENIZER)
            return
    partial = home.with_name(f".{home.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        weights = _download_into(partial)
        try:
            Model(weights, partial / model_files.TOKENIZER)
        except Exception as error:
            raise Unavailable("The downloaded files are not a model that can be run.") from error
        shutil.rmtree(home, ignore_errors=True)
        partial.rename(home)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _download_into(folder: Path) -> Path:
    """Returns the file of the weights."""
    from huggingface_hub import constants, errors, hf_hub_download

    constants.DOWNLOAD_CHUNK_SIZE = 256 * 1024  # by default, progress comes in steps of 10 MB
    name = environment().model
    hf_hub_download(name, model_files.TOKENIZER, local_dir=folder)
    quantised, plain = model_files.WEIGHTS[:2]
    progress: Any = _Progress
    try:
        return Path(hf_hub_download(name, quantised, local_dir=folder, tqdm_class=progress))
    except errors.RemoteEntryNotFoundError:
        return Path(hf_hub_download(name, plain, local_dir=folder, tqdm_class=progress))


def _explained(error: BaseException) -> str:
    """One sentence. The hub wraps a network error in a long one about its cache, so its cause is used."""
    is_wrapped = isinstance(error, FileNotFoundError) and error.__cause__
    said = f"Hugging Face cannot be reached: {error.__cause__}" if is_wrapped else str(error)
    first_line = said.strip().partition("\n")[0] or type(error).__name__
    return f"{shorten(first_line, 200).rstrip('.')}."


if __name__ == "__main__":
    with suppress(Timeout), FileLock(model_download.state_path().with_suffix(".lock"), timeout=0):
        main()
