"""Starting the download of the embedding model, and reporting how far it is.

The download runs in a process of its own, `model_fetcher`, which outlives a hook or a short script. It
keeps its state in a file, so that every process can report it and none starts a second one.
"""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import Unavailable
from memory.core.recall import model_files

FIRST_RETRY_SECONDS = 60  # the wait doubles with each failure

_LONGEST_RETRY_SECONDS = 60 * 60
_SILENT_SECONDS = 30  # after which the process has died. It writes its state twice a second
_POLL_SECONDS = 0.2
_SECONDS_BETWEEN_REPORTS = 2

logger = logging.getLogger(__name__)

_reporter: threading.Thread | None = None
_starting = threading.Lock()
_not_started: dict[Path, "Download"] = {}  # by the state's file, which may not be writable


@dataclass(frozen=True)
class Download:
    """A download that is under way, or has failed."""

    attempt: int = 1
    done: int = 0  # these two are bytes of the weights
    total: int = 0
    problem: str = ""
    written_at: float = field(default_factory=time.time)

    @property
    def age(self) -> float:
        return abs(time.time() - self.written_at)

    @property
    def is_due_again(self) -> bool:
        wait = min(FIRST_RETRY_SECONDS << min(self.attempt - 1, 10), _LONGEST_RETRY_SECONDS)
        return bool(self.problem) and self.age >= wait

    @property
    def report(self) -> str:
        if self.problem:
            return (
                f"The model for recall by meaning could not be downloaded. {self.problem} The download will "
                "be retried later. To retry now, run `wunderland-memory fetch-model`."
            )
        amount = f": {self.done / 1e6:.0f} of {self.total / 1e6:.0f} MB" if self.total else ""
        return f"Downloading the model for recall by meaning{amount}."

    def save(self) -> None:
        path = state_path()
        path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        temporary = path.with_name(f"{path.name}.{os.getpid()}")
        try:
            temporary.write_text(json.dumps(asdict(replace(self, written_at=time.time()))))
            temporary.replace(path)
        finally:
            files.discard(temporary)


def state_path() -> Path:
    home = model_files.folder()
    return home.with_name(f".{home.name}.json")


def current() -> Download | None:
    """None if no download is wanted, none was started, or the last one succeeded."""
    if model_files.obstacle():
        return None
    try:
        download = Download(**json.loads(state_path().read_text()))
    except (OSError, ValueError, TypeError):
        return None if model_files.weights() else _not_started.get(state_path())
    if not download.problem and download.age > _SILENT_SECONDS:
        return replace(download, problem="The download was interrupted.")
    return download


def ensure(*, at_once: bool = False, is_damaged: bool = False) -> None:
    """If the model is missing or `is_damaged`, start its download and log the progress. It never waits.

    After a failure, nothing is done until the next try is due, unless `at_once` is set.
    """
    global _reporter
    has_model = model_files.weights() and not is_damaged and not files.stamp(state_path())
    if has_model or model_files.obstacle():
        return
    with _starting:
        download = current()
        if download is None or download.is_due_again or (download.problem and at_once):
            download = _start(download)
            if download.problem:
                logger.warning("Recall goes by words alone. %s", download.report)
        if not download.problem and not (_reporter and _reporter.is_alive()):
            logger.warning("%s Until it finishes, recall goes by words alone.", download.report)
            _reporter = threading.Thread(target=_report, args=[download], name="model", daemon=True)
            _reporter.start()


def fetch() -> None:
    """Download the model unless it is there and works, and wait for that."""
    if reason := model_files.obstacle():
        if model_files.weights():
            return
        raise Unavailable(reason)
    with _starting:
        download: Download | None = _start(current())
    if download and not download.problem:
        download = _follow(download)
    if download:
        raise Unavailable(
            f"{environment().model} could not be downloaded. {download.problem} Try again, or copy the "
            "model to a folder and set WUNDERLAND_MODEL to that folder."
        )


def _start(last: Download | None) -> Download:
    download = Download(attempt=last.attempt + 1 if last else 1)
    settings = environment()
    variables = {
        "WUNDERLAND_DATA_DIR": str(settings.data_dir),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_XET": "1",  # that client writes logs and a cache to the home folder
    }
    try:
        if "python" not in Path(sys.executable or "").name.lower():  # as under uWSGI, or in a frozen program
            raise OSError("this program was not started by a Python interpreter")
        download.save()
        process = subprocess.Popen(
            [sys.executable, "-m", "memory.core.recall.model_fetcher"],
            cwd=Path(__file__).parents[3],  # the caller's folder may have another package named `memory`
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,  # a hook's client waits until its pipes are closed
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        download = replace(download, problem=f"The download could not be started: {error}.")
        _not_started[state_path()] = download
        with suppress(OSError):
            download.save()
        return download
    _not_started.clear()
    threading.Thread(target=process.wait, daemon=True).start()  # so that it leaves no zombie
    return download


def _report(download: Download) -> None:
    if failed := _follow(download):
        logger.warning("Recall goes by words alone. %s", failed.report)
    elif model_files.weights():
        logger.warning("The model is downloaded, so recall now goes by meaning too.")


def _follow(reported: Download) -> Download | None:
    """Log the progress until the download ends. Returns it if it has failed."""
    due = 0.0
    while (download := current()) and not download.problem:
        if download.report != reported.report and time.monotonic() >= due:
            logger.warning("%s", download.report)
            reported = download
            due = time.monotonic() + _SECONDS_BETWEEN_REPORTS
        time.sleep(_POLL_SECONDS)
    return download
