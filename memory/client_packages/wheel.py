"""Writes a pure Python wheel. A server has no build tools, and the format is only a zip with a file list."""

import base64
import csv
import hashlib
import io
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from email import message_from_string
from importlib.metadata import distribution

_WHEEL = "Wheel-Version: 1.0\nGenerator: wunderland-memory\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


@dataclass(frozen=True)
class Wheel:
    file_name: str
    content: bytes


def build(metadata: str, files: Mapping[str, bytes], entry_points: str = "") -> Wheel:
    """The same input always gives the same bytes. `metadata` is the text of a METADATA file.

    The version ends with a digest of the input, since pip skips a wheel whose version is already installed.
    """
    fields = message_from_string(metadata)
    name = fields["Name"].replace("-", "_")
    release = fields["Version"].partition("+")[0]
    metadata = re.sub(r"(?m)^Version: .*", f"Version: {release}", metadata, count=1)
    digest = hashlib.sha256(repr((metadata, entry_points, sorted(files.items()))).encode()).hexdigest()
    version = f"{release}+h{digest[:8]}"  # without the letter, pip would drop the zeros from 00123456

    about = {
        "METADATA": metadata.replace(f"\nVersion: {release}", f"\nVersion: {version}", 1),
        "WHEEL": _WHEEL,
        "entry_points.txt": entry_points,
        "licenses/LICENSE": distribution("wunderland-memory").read_text("licenses/LICENSE"),
    }
    dist_info = f"{name}-{version}.dist-info"
    members = dict(sorted(files.items()))
    members |= {f"{dist_info}/{path}": text.encode() for path, text in about.items() if text}

    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for path, data in members.items():
        checksum = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        rows.writerow([path, f"sha256={checksum}", len(data)])
    rows.writerow([f"{dist_info}/RECORD", "", ""])
    members[f"{dist_info}/RECORD"] = record.getvalue().encode()

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, data in members.items():
            member = zipfile.ZipInfo(path)  # which has a fixed date
            member.external_attr = 0o100644 << 16  # a regular file that everyone may read
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return Wheel(f"{name}-{version}-py3-none-any.whl", content.getvalue())
