"""The Python client: what it ships, and that it works with nothing else of the project."""

import ast
import io
import re
import subprocess
import sys
import tomllib
import zipfile
from email import message_from_bytes
from importlib.metadata import PathDistribution
from importlib.util import resolve_name

import pytest
from packaging.requirements import Requirement

from memory.client_packages import wheel
from memory.client_packages.python import client_wheel
from tests.support import PROJECT

FOLDER = PROJECT / "clients/python"
CLIENT = tomllib.loads((FOLDER / "pyproject.toml").read_text())["project"]
FULL = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
SOURCE_FILES = {path.relative_to(PROJECT).as_posix() for path in PROJECT.glob("memory/**/*.py")}

# What each adapter's extra brings.
FRAMEWORKS = {
    "memory/adapters/langchain.py": {"langchain", "langchain_core", "langgraph", "typing_extensions"},
    "memory/adapters/openai_agents.py": {"agents"},
    "memory/adapters/pydantic_ai.py": {"pydantic_ai"},
}


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def source_in(content):
    return {path: data for path, data in members(content).items() if ".dist-info/" not in path}


def about(content, name):
    [data] = [data for path, data in members(content).items() if path.endswith(f".dist-info/{name}")]
    return data


def imports_in(path, source):
    """Every module that it names, also inside functions and for type checkers."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.rpartition("/")[0].replace("/", ".")
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def files_behind(module):
    """The project's files that run when it is imported."""
    parts = module.split(".")
    stems = ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
    paths = [path for stem in stems for path in (f"{stem}.py", f"{stem}/__init__.py")]
    return {path for path in paths if path in SOURCE_FILES}


def test_the_client_imports_only_what_it_ships_or_depends_on():
    shipped = source_in(client_wheel().content)
    installed = {*sys.stdlib_module_names, *(Requirement(each).name for each in CLIENT["dependencies"])}
    missing = set()
    for path, source in shipped.items():
        for module in imports_in(path, source):
            package = module.partition(".")[0]
            if package == "memory":
                missing |= {(path, file) for file in files_behind(module) if file not in shipped}
            elif package not in installed | FRAMEWORKS.get(path, set()):
                missing.add((path, package))
    assert missing == {("memory/library/backend.py", "memory/library/local.py")}  # it checks that one first


def test_the_client_ships_no_module_that_it_does_not_import():
    shipped = source_in(client_wheel().content)
    modules = [module for path, source in shipped.items() for module in imports_in(path, source)]
    imported = {file for module in modules for file in files_behind(module)}
    assert shipped.keys() - imported - FRAMEWORKS.keys() == {"memory/py.typed"}


def test_the_full_package_has_the_clients_requirements_and_extras():
    assert set(CLIENT["dependencies"]) < set(FULL["dependencies"])
    assert CLIENT["optional-dependencies"].items() < FULL["optional-dependencies"].items()
    assert CLIENT["requires-python"] == FULL["requires-python"]


def test_each_adapter_has_an_extra():
    adapters = {path.stem for path in PROJECT.glob("memory/adapters/*.py")} - {"__init__", "common"}
    assert {name.replace("_", "-") for name in adapters} <= CLIENT["optional-dependencies"].keys()


def test_a_wheels_version_changes_with_its_content_and_with_nothing_else():
    metadata = "Metadata-Version: 2.4\nName: some-name\nVersion: 1.2\n"
    first = wheel.build(metadata, {"a.py": b"a", "b.py": b"b"})
    assert re.fullmatch(r"some_name-1\.2\+h[0-9a-f]{8}-py3-none-any\.whl", first.file_name)
    assert wheel.build(metadata, {"b.py": b"b", "a.py": b"a"}) == first
    assert wheel.build(about(first.content, "METADATA").decode(), source_in(first.content)) == first
    assert wheel.build(metadata, {"a.py": b"a", "b.py": b"c"}).file_name != first.file_name


def test_a_wheel_records_each_file_and_its_entry_points():
    metadata = "Metadata-Version: 2.4\nName: some-name\nVersion: 1.2\n"
    built = wheel.build(metadata, {"a, b.txt": b"abc"}, "[console_scripts]\nsome = a:main\n")
    [dist_info] = [
        each for each in zipfile.Path(io.BytesIO(built.content)).iterdir() if each.suffix == ".dist-info"
    ]
    installed = PathDistribution(dist_info)
    assert installed.version == built.file_name.split("-")[1]
    assert installed.entry_points["some"].value == "a:main"
    assert {str(file) for file in installed.files} == members(built.content).keys()
    assert installed.files[0].hash.value == "ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0"


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--wheel"], []], ids=["from the folder", "from its sdist"])
def test_the_served_wheel_has_what_a_built_one_has(tmp_path, options):
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, *options, FOLDER]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    built = (tmp_path / f"wunderland_memory_client-{FULL['version']}-py3-none-any.whl").read_bytes()
    served = client_wheel().content
    assert source_in(served) == source_in(built)
    assert about(built, "licenses/LICENSE") == (PROJECT / "LICENSE").read_bytes()
    assert about(served, "licenses/LICENSE") == (PROJECT / "LICENSE").read_bytes()

    ours, theirs = (message_from_bytes(about(content, "METADATA")) for content in (served, built))
    assert ours["Version"].startswith(f"{FULL['version']}+")
    for field in ("Name", "Requires-Python", "Provides-Extra"):
        assert ours.get_all(field) == theirs.get_all(field)
    assert set(map(Requirement, ours.get_all("Requires-Dist"))) == set(
        map(Requirement, theirs.get_all("Requires-Dist"))
    )
