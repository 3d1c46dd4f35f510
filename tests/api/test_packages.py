"""The packages that the install lines download."""

import io
import zipfile

import pytest

from memory.client_packages import command, downloads, npm
from memory.client_packages.python import client_wheel
from tests.support import PROJECT

pytestmark = pytest.mark.django_db


def download(client, file_name):
    return client.get(f"/api/v1/packages/{file_name}")


def test_each_package_is_served_with_no_login(client):
    assert download(client, client_wheel().file_name).content == client_wheel().content
    assert download(client, command.command_wheel().file_name).content == command.command_wheel().content
    assert download(client, downloads.npm_file_name()).content == npm.tarball()


def test_after_an_upgrade_the_name_is_new_and_a_lock_files_name_still_gives_the_old_content(
    client, monkeypatch
):
    old_name = downloads.npm_file_name()
    old_content = download(client, old_name).content
    monkeypatch.setattr(npm, "tarball", lambda: b"the next release")
    assert downloads.npm_file_name() != old_name
    assert download(client, downloads.npm_file_name()).content == b"the next release"
    assert download(client, old_name).content == old_content


def test_a_data_folder_that_cannot_be_written_does_not_stop_a_download(client, tmp_path):
    (tmp_path / "data/packages").touch()
    assert download(client, client_wheel().file_name).content == client_wheel().content


@pytest.mark.parametrize("file_name", ["wunderland-memory-0.1.0.tgz", "..", "wunderland*"])
def test_another_name_is_refused_with_what_to_do(client, file_name):
    download(client, client_wheel().file_name)
    response = download(client, file_name)
    assert response.status_code == 404
    assert "Copy the install line" in response.json()["error"]["message"]


def test_the_commands_wheel_has_the_templates_and_the_static_files():
    names = zipfile.ZipFile(io.BytesIO(command.command_wheel().content)).namelist()
    for path in [*PROJECT.glob("templates/**/*.*"), *PROJECT.glob("static/**/*.*")]:
        if not path.name.startswith("."):
            assert f"wunderland_site/{path.relative_to(PROJECT).as_posix()}" in names


def test_stray_files_beside_the_code_are_not_published(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "TOP", tmp_path)
    for name in ("a.py", ".env", "serve.log", "memory.sqlite3", ".idea/b.json", "__pycache__/a.pyc"):
        (tmp_path / "memory" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "memory" / name).touch()
    assert list(command.published_files()) == ["memory/a.py"]
