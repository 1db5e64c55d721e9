"""A Harbor environment for machines without Docker.

It builds no image. Commands run under bubblewrap with the host's /usr, no network and no limits on
resources, and /app starts with the files of the task's `environment` folder.
"""

import asyncio
import shutil
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

WALLS = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv"]
SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"]


class Bubblewrap(BaseEnvironment):  # type: ignore[misc]
    @staticmethod
    def type() -> str:
        return "bubblewrap"

    def _validate_definition(self) -> None:
        if shutil.which("bwrap") is None:
            raise RuntimeError("this environment needs bubblewrap")

    async def start(self, force_build: bool) -> None:
        self.root = tempfile.TemporaryDirectory(prefix="harbor-root")
        for folder in ["app", "tmp", "logs/agent", "logs/verifier", "logs/artifacts"]:
            Path(self.root.name, folder).mkdir(parents=True)
        await self.upload_dir(self.environment_dir, "/app")
        await self.exec("rm -f Dockerfile")

    async def stop(self, delete: bool) -> None:
        self.root.cleanup()

    async def run(
        self, arguments: list[str], source: bytes = b"", seconds: int | None = None
    ) -> tuple[int, bytes, bytes]:
        mounts = [word for path in SYSTEM for word in ["--ro-bind-try", path, path]]
        process = await asyncio.create_subprocess_exec(
            *[*WALLS, "--bind", self.root.name, "/", *mounts, "--proc", "/proc", "--dev", "/dev"],
            *["--setenv", "PATH", "/usr/bin:/bin", *arguments],
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            output, errors = await asyncio.wait_for(process.communicate(source), seconds)
        finally:
            if process.returncode is None:
                process.kill()
        return await process.wait(), output, errors

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        variables = (self._merge_env(env) or {}).items()
        arguments = [word for variable in variables for word in ["--setenv", *variable]]
        arguments += ["--chdir", cwd or "/app", "bash", "-c", command]
        code, *texts = await self.run(arguments, seconds=timeout_sec)
        output, errors = (text.decode(errors="replace") for text in texts)
        return ExecResult(stdout=output, stderr=errors, return_code=code)

    # Files cross by way of commands inside, so a link that an agent left cannot lead to the host.

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await self.run(["install", "-D", "/dev/stdin", target_path], Path(source_path).read_bytes())

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        for file in filter(Path.is_file, Path(source_dir).rglob("*")):
            await self.upload_file(file, f"{target_dir}/{file.relative_to(source_dir)}")

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        _, content, _ = await self.run(["cat", source_path])
        Path(target_path).write_bytes(content)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        _, listing, _ = await self.run(["find", source_dir, "-type", "f", "-printf", r"%P\0"])
        for name in listing.decode().split("\0")[:-1]:
            target = Path(target_dir, name)
            target.parent.mkdir(parents=True, exist_ok=True)
            await self.download_file(f"{source_dir}/{name}", target)
