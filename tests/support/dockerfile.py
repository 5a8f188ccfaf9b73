"""Runs a Dockerfile's steps in a Root, for machines with no container engine.

It knows only the instructions that examples/Dockerfile uses, and fails on any other.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
from pathlib import Path
from string import Template

from .system import SYSTEM_PATH, Root


class Image:
    def __init__(self, root: Root, runner, context: Path, caches: Path) -> None:
        self.root, self.runner, self.context, self.caches = root, runner, context, caches
        (root.path / ".dockerenv").touch()

    def build(self, dockerfile: Path, **given: str):
        """Returns the result of the step that failed, or of the last RUN."""
        self.env, self.user, self.arguments = {"PATH": SYSTEM_PATH}, "0:0", {}
        # Docker hands these to every step without an ARG.
        self.arguments.update({k: v for k, v in os.environ.items() if k.lower() == "http_proxy"})
        self.arguments["no_proxy"] = "127.0.0.1,127.0.0.2,127.0.0.3"
        for line in dockerfile.read_text().replace("\\\n", "").splitlines():
            instruction, _, rest = line.partition(" ")
            if instruction == "RUN":
                result = self.run_step(rest)
                if result.status:
                    break
            elif instruction not in ("", "#", "FROM", "CMD"):
                self.declare(instruction, rest, given)
        return result

    def expand(self, text: str) -> str:
        return Template(text).substitute({**self.arguments, **self.env})

    def declare(self, instruction: str, rest: str, given: dict) -> None:
        if instruction == "ARG":
            name, has_default, default = shlex.split(rest)[0].partition("=")
            if has_default or name in given:
                self.arguments[name] = given.get(name, default)
        elif instruction == "ENV":
            self.env.update(word.split("=", 1) for word in shlex.split(self.expand(rest)))
        elif instruction == "USER":
            self.user = self.expand(rest)
        elif instruction == "COPY":
            source, target = rest.split()
            shutil.copy(self.context / source, self.root.path / target.lstrip("/"))
        else:
            assert instruction == "ENTRYPOINT", instruction
            self.entrypoint = json.loads(rest)

    def run_step(self, script: str):
        mounts = {}
        if script.startswith("--mount=type=cache,"):
            option, _, script = script.partition(" ")
            fields = dict(field.split("=") for field in self.expand(option).split(",")[1:])
            folder = mounts[fields["target"]] = self.caches / fields["id"]
            folder.mkdir(parents=True, exist_ok=True)
            os.chown(folder, int(fields["uid"]), int(fields["gid"]))
        env = {**self.arguments, **self.env}
        command = self.root.command("sh", "-c", script, env=env, user=self.user, mounts=mounts)
        return self.runner.run(*command, status=None, timeout=300)

    def run(self, *command: str, env=None, status=0):
        """As `docker run`: ENV is set and ARG is not."""
        env = {**self.env, **(env or {})}
        inside = self.root.command(*self.entrypoint, *command, env=env, user=self.user)
        return self.runner.run(*inside, status=status)
