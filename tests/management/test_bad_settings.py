"""A bad setting or a missing extra is refused with its fix. `run` fails on any traceback."""

import os

import pytest

from tests.support import PROJECT, run, run_failing


@pytest.mark.parametrize(
    ("name", "value", "fix"),
    [
        ("WUNDERLAND_RATE_LIMIT", "lots", "a number"),
        ("WUNDERLAND_RATE_LIMIT", "1.5", "a whole number"),
        ("WUNDERLAND_SCAN_SECONDS", "5m", "no unit"),
        ("WUNDERLAND_DATABASE_TIMEOUT", "-1", "0 or more"),
        ("WUNDERLAND_PUBLIC_URL", "https://[x", "an address like https://"),
        ("WUNDERLAND_DATABASE_URL", "tulip", "one like postgres://"),
        ("WUNDERLAND_DATABASE_URL", "mysql://ada:tulip@127.0.0.1/x", "one like postgres://"),
        ("WUNDERLAND_DATABASE_URL", "postgres://ada:tulip@127.0.0.1:port/x", "one like postgres://"),
    ],
)
def test_a_bad_setting_is_named_with_its_fix(monkeypatch, name, value, fix):
    monkeypatch.setenv(name, value)
    refused = run_failing("agents").stderr
    assert refused.startswith(f"Error: {name} is")
    assert fix in refused
    assert "tulip" not in refused


def test_an_empty_setting_has_its_default(data, monkeypatch):
    monkeypatch.setenv("WUNDERLAND_RATE_LIMIT", "")
    monkeypatch.setenv("WUNDERLAND_DATABASE_TIMEOUT", "")
    run("agents")


def test_an_old_sqlite_is_refused(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sqlite3\nsqlite3.sqlite_version_info = (3, 34, 1)\n")
    refused = run_failing("agents", env=os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{PROJECT}"})
    assert "3.35 or newer is needed" in refused.stderr


def test_postgresql_without_its_extra_says_how_to_install_it(tmp_path):
    variables = without("psycopg", tmp_path) | {"WUNDERLAND_DATABASE_URL": "postgres://127.0.0.1/x"}
    assert '".[postgres]"' in run_failing("agents", env=variables).stderr


def test_fetching_the_model_without_its_extra_says_how_to_install_it(tmp_path):
    assert '".[semantic]"' in run_failing("fetch-model", env=without("onnxruntime", tmp_path)).stderr


def without(package, folder):
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules[{package!r}] = None\n")
    return os.environ | {"PYTHONPATH": str(folder)}
