"""Misses and false alarms of the findings, on the model-labelled cases in findings.tsv."""

import re
import tempfile
from pathlib import Path

from memory.core.findings.checks import in_text
from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot

FILLER = "a1B2c3D4e5" * 10


def cases():
    for row in Path(__file__).with_suffix(".tsv").read_text(encoding="utf-8").splitlines()[1:]:
        label, text = row.split("\t")
        text = text.encode("latin-1", "backslashreplace").decode("unicode_escape")
        yield label, re.sub(r"\{(\d+)\}", lambda match: FILLER[: int(match[1])], text)


def main():
    with tempfile.TemporaryDirectory() as root:
        agent = Snapshot.take(Catalog().at(Path(root), "example"), expected=False)
    results = [(label, {finding.kind for finding in in_text(agent, text)}) for label, text in cases()]
    print(f"| Kind | Cases | Missed | False alarms, in {len(results)} cases in all |\n|---|---|---|---|")
    for kind in dict.fromkeys(label for label, _ in results if label != "none"):
        own = [kind in found for label, found in results if label == kind]
        alarms = sum(kind in found for label, found in results if label != kind)
        print(f"| `{kind}` | {len(own)} | {own.count(False)} | {alarms} |")
