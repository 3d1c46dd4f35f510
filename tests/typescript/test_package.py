import io
import tarfile
from importlib.metadata import version

import pytest

from memory.client_packages import npm
from tests import doors
from tests.node import TYPESCRIPT, node, run_quietly
from tests.support import make_agent, run

PROGRAM = """\
import { connect, Unavailable } from "wunderland-memory";

const memory = await connect();
await memory.forUser("ed").callTool({ name: "edit_working_memory", input: { append: "- Likes tea" } });
const prompt = await memory.beginTurn("Hello");
// @ts-expect-error: without the package's types, this line would pass
prompt.unknown;
console.log(prompt.stable, Unavailable.name);
"""


@pytest.fixture
def remote(root, serve):
    make_agent(root)
    return {"WUNDERLAND_URL": serve().url, "WUNDERLAND_TOKEN": doors.new_token()}


def entries(packed):
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        return {each.name: (each.mode, each.mtime, archive.extractfile(each).read()) for each in archive}


def test_the_package_has_the_servers_version():
    assert npm.file_name() == f"wunderland-memory-{version('wunderland-memory')}.tgz"


def test_the_tarball_has_the_projects_licence():
    *_, licence = entries(npm.tarball())["package/LICENSE"]
    assert licence == (TYPESCRIPT.parent.parent / "LICENSE").read_bytes()


@pytest.mark.slow
def test_the_tarball_has_what_npm_packs(tmp_path):
    node()
    run_quietly("npm", "pack", "--offline", "--pack-destination", tmp_path)
    served = entries(npm.tarball())
    del served["package/LICENSE"]  # npm packs nothing from outside the package's folder
    assert served == entries((tmp_path / npm.file_name()).read_bytes())


@pytest.mark.slow
def test_the_tarball_installs_alone_with_its_types_and_reaches_a_server(remote, tmp_path):
    path = node()
    app = tmp_path / "app"
    app.mkdir()
    (app / "package.json").write_text('{"type": "module"}')
    (app / "program.ts").write_text(PROGRAM)
    (app / npm.file_name()).write_bytes(npm.tarball())

    run_quietly("npm", "install", "--offline", "--no-audit", f"./{npm.file_name()}", cwd=app)
    assert [each.name for each in app.glob("node_modules/[!.]*")] == ["wunderland-memory"]

    tools = TYPESCRIPT / "node_modules"
    checks = ["--strict", "--noEmit", "--module", "nodenext", "--types", "node", "--typeRoots"]
    run_quietly(tools / ".bin/tsc", *checks, tools / "@types", "program.ts", cwd=app)
    printed = run_quietly(path, "program.ts", cwd=app, **remote)
    assert printed == "## Persistent Memory\n- base\n Unavailable\n"
    assert "- Likes tea" in run("read", "ada", "--user", "ed").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "file", sorted(TYPESCRIPT.glob("tests/with-server/*.test.ts")), ids=lambda file: file.name
)
def test_the_packages_own_tests_pass_against_a_real_server(remote, file):
    run_quietly(node(), "--test", file, **remote)
