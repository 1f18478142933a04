"""The product works when it is installed outside the checkout, and the `run` script sets it up."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.outside import ROOT


def run(*command, cwd, env=None):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | (env or {})
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the project as it is now, committed or not."""
    source = tmp_path_factory.mktemp("source")
    caches = ".*_cache", ".hypothesis", "__pycache__"  # in which other tests write meanwhile
    clutter = shutil.ignore_patterns(".git", ".venv", ".tools", "data", "dist", *caches)
    shutil.copytree(ROOT, source, ignore=clutter, dirs_exist_ok=True)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        run(*git, *arguments, cwd=source)
    return source


def wheel(source, directory):
    run(
        sys.executable, "-m", "build", "--no-isolation", "--outdir", directory / "dist", source, cwd=directory
    )
    (path,) = directory.glob("dist/*.whl")
    return path


def git_url(source, _):
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_demo_works_outside_the_checkout(package, source, tmp_path):
    environment, elsewhere = tmp_path / "venv", tmp_path / "elsewhere"
    elsewhere.mkdir()
    venv.create(environment)
    python = environment / "bin" / "python"
    # The dependencies take a gigabyte, so they are borrowed. The .pth files among them, which would
    # lead to the checkout, are not read.
    (site_packages,) = environment.glob("lib/*/site-packages")
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = ["install", "--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", *install, package(source, tmp_path), cwd=elsewhere)
    location = run(python, "-c", "import agentspoor; print(agentspoor.__file__)", cwd=elsewhere)
    assert Path(location.strip()).is_relative_to(environment)

    output = run(environment / "bin" / "agentspoor", "demo", cwd=elsewhere, env={"COLUMNS": "200"})

    assert re.search(r"\bloop\b", output)
    assert "[CARD:" in output
    assert list(elsewhere.iterdir()) == []


def test_every_declared_dependency_is_pinned_to_a_version_that_it_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [name for extra in project["optional-dependencies"].values() for name in extra]
    pins = re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    unpinned = [
        str(needed)
        for needed in map(Requirement, project["dependencies"] + extras)
        if not any(
            name == canonicalize_name(needed.name) and version in needed.specifier for name, version in pins
        )
    ]
    assert unpinned == [], "regenerate constraints.txt with the command at its top"


@pytest.mark.parametrize("version", [(3, 10, 9), (3, 15, 0)])
def test_run_says_which_python_it_needs(tmp_path, version):
    for name in ("run", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "sdk", tmp_path / "sdk")
    python = tmp_path / "python"
    python.write_text(f"#!{sys.executable}\nimport sys\nsys.version_info = {version}\nexec(sys.argv[2])\n")
    python.chmod(0o700)
    env = os.environ | {"PYTHON": str(python)}

    result = subprocess.run([tmp_path / "run", "demo"], env=env, capture_output=True, text=True, timeout=60)

    assert result.returncode != 0
    assert "Python 3.11 to 3.14" in result.stderr
    assert not (tmp_path / ".venv").exists()
