"""Runs torchpick, pip and uv in an environment that holds nothing of the caller's."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TORCHPICK_BINARY", REPOSITORY / "build/torchpick")).resolve()
SANITIZER_MARKS = ("Sanitizer:", ": runtime error: ")
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
UV = shutil.which("uv", path=os.path.dirname(sys.executable)) or shutil.which("uv") or "uv"


@dataclass
class Result:
    command: list
    status: int  # negative after a signal
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    def __str__(self) -> str:
        return f"{' '.join(self.command)}\nexit {self.status}\n{self.stdout}\n{self.stderr}"


class Runner:
    def __init__(self, folder: Path, index, sysroot: Path, shims) -> None:
        self.shims, self.running = shims, []
        self.home, self.cwd, self.reports = folder / "home", folder / "cwd", folder / "reports"
        self.cache = self.home / ".cache/torchpick"
        for each in (self.home, self.cwd, self.reports):
            each.mkdir()
        report = f"log_path={self.reports}/report"
        self.env = {
            "PATH": "/usr/bin:/bin",
            "HOME": self.home,
            "XDG_CACHE_HOME": self.home / ".cache",
            "XDG_CONFIG_DIRS": self.home / "xdg",
            "LC_ALL": "C.UTF-8",
            "PIP_CONFIG_FILE": os.devnull,
            "TORCHPICK_SYSROOT": sysroot,
            "TORCHPICK_DEADLINE": "20",
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{report}",
            "UBSAN_OPTIONS": f"print_stacktrace=1:{report}",
            "TSAN_OPTIONS": f"suppressions={Path(__file__).parent}/tsan-suppressions.txt:{report}",
        }
        for name in ("LLVM_PROFILE_FILE", "TMPDIR"):
            self.env[name] = os.environ.get(name)
        self.use_index(index)

    def use_index(self, index) -> None:
        self.index = index
        self.env.update(
            TORCHPICK_TORCH_INDEX=index.torch_url, TORCHPICK_INDEX_URL=index.general_url
        )

    def use_gpus(self, *gpus: str, **options) -> None:
        """Every later command sees these GPUs. Takes the arguments of Shims.driver()."""
        self.env.update(self.shims.driver(*gpus, **options))

    def spawn(self, command, env=None, cwd=None, **options) -> subprocess.Popen:
        """A value of None in `env` unsets the variable."""
        merged = {k: str(v) for k, v in {**self.env, **(env or {})}.items() if v is not None}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            list(map(str, command)),
            env=merged,
            cwd=cwd or self.cwd,
            errors="replace",
            start_new_session=True,
            **{**pipes, **options},
        )
        self.running.append(process)
        return process

    def finish(self, process, status=0, input="", timeout=60) -> Result:
        """Asserts the exit status, unless `status` is None, and that no sanitizer spoke."""
        try:
            stdout, stderr = process.communicate(input, timeout)
        finally:
            self.stop(process)
        result = Result(process.args, process.returncode, stdout or "", stderr or "")
        reports = "".join(path.read_text(errors="replace") for path in self.reports.iterdir())
        spoke = any(mark in reports + result.stderr for mark in SANITIZER_MARKS)
        assert not spoke, f"{result}\n{reports}"
        assert status is None or result.status == status, str(result)
        return result

    def stop(self, process) -> None:
        """Also ends what it left behind, such as a child that hangs in the stand-in driver."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        self.running.remove(process)

    def close(self) -> None:
        for process in self.running.copy():
            self.stop(process)

    def run(self, *command, status=0, input="", timeout=60, **options) -> Result:
        return self.finish(self.spawn(command, **options), status, input, timeout)

    def start(self, *arguments, **options) -> subprocess.Popen:
        return self.spawn([BINARY, *arguments], **options)

    def __call__(self, *arguments, **options) -> Result:
        return self.run(BINARY, *arguments, **options)

    def peer_env(self, env) -> dict:
        url = self.index.general_url
        return {"PIP_INDEX_URL": url, "UV_DEFAULT_INDEX": url, "UV_NO_CONFIG": "1", **(env or {})}

    def pip(self, venv, *arguments, env=None, **options) -> Result:
        env = {"PIP_NO_COMPILE": "0", "PYTHONPATH": venv.pip_folder(), **self.peer_env(env)}
        return self.run(venv.python, *PIP[1:], *arguments, env=env, **options)

    def uv(self, venv, *arguments, env=None, **options) -> Result:
        """Runs `uv pip ARGUMENTS`."""
        return self.run(
            UV, "pip", *arguments, "--python", venv.python, env=self.peer_env(env), **options
        )

    def python(self, venv, code: str, **options) -> Result:
        return self.run(venv.python, "-B", "-c", code, **options)
