"""Finding and installing R. A stand-in does the download here; the live tests do the real one."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from parity.r import toolchain
from tausurv import InputError

PLAN = '[data]\nexample = "lung"\n[[analysis]]\nid = "a"\nmethod = "logrank"\nformula = "Surv(time, status) ~ sex"'
pytestmark = pytest.mark.usefixtures("no_r")


@pytest.fixture
def downloads(monkeypatch):
    """Sets what happens in the middle of a download."""

    def use(meanwhile):
        async def download(specs, target, say):
            (target / "bin").mkdir(parents=True)  # which fails on what an earlier attempt left
            meanwhile(specs)
            return list(specs)

        monkeypatch.setattr(toolchain, "_download", download)

    return use


def test_an_interrupted_install_does_not_count_and_the_next_starts_over(downloads):
    def interrupt(_):
        raise KeyboardInterrupt

    downloads(interrupt)
    with pytest.raises(KeyboardInterrupt):
        toolchain.install()
    assert toolchain.prefix().exists()
    assert toolchain.find() is None
    downloads(lambda _: None)
    assert toolchain.install() == toolchain.find()


def test_two_installs_at_once_download_once(downloads):
    waiting, calls = threading.Event(), []
    downloads(lambda _: calls.append(waiting.wait(20)))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(toolchain.install, [lambda text: "Waiting" in text and waiting.set()] * 2)
    assert calls == [True]
    assert first == second == toolchain.find()


def test_the_older_r_installs_beside_the_default(downloads):
    asked = []
    downloads(asked.append)
    older = toolchain.install(r_version="4.3")
    assert toolchain.find() is None
    assert toolchain.install() != older == toolchain.find(r_version="4.3.3")
    assert ["r-survival=3.5_8" in specs for specs in asked] == [True, False]


@pytest.mark.parametrize(("folder", "message"), [("with space", "a space"), ("file/cache", "Cannot install R")])
def test_a_cache_that_cannot_serve_is_refused(tmp_path, monkeypatch, folder, message):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TAUSURV_CACHE", str(tmp_path / folder))
    with pytest.raises(InputError, match=f"{message}.*TAUSURV_CACHE"):
        toolchain.install()


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("validate plan.toml", 3, "tausurv r install"),
        ("record plan.toml", 3, "tausurv r install"),
        ("campaign", 3, "tausurv r install"),
        ("r status", 3, "tausurv r install"),
        ("validate --r-version 4.3", 3, "tausurv r install --r-version 4.3"),
        ("r install --r-version 3.6", 2, "'4.5', '4.3'"),
        ("validate plan.toml --r-home .", 2, "R RHOME"),
        ("r status --r-home . --r-version 4.3", 2, "not both"),
    ],
)
def test_without_the_r_that_is_needed(cli, tmp_path, command, status, message):
    (tmp_path / "plan.toml").write_text(PLAN)
    result = cli(*command.split())
    assert (result.exit_code, message in result.stderr) == (status, True), result.output
    assert [path.name for path in tmp_path.iterdir()] == ["plan.toml"]


def test_a_sites_r_without_rpy2_names_the_extra(cli, tmp_path, monkeypatch):
    (tmp_path / "library" / "base").mkdir(parents=True)
    monkeypatch.setitem(sys.modules, "rpy2", None)
    monkeypatch.setenv("TAUSURV_R_HOME", str(tmp_path))
    result = cli("r", "status")
    assert (result.exit_code, ".[site-r]" in result.stderr) == (3, True)
