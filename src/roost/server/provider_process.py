"""The server's end of a provider's process, which is started when it is called and ended when it is not needed."""

import asyncio
import contextlib
import os
import pwd
from typing import Any

import msgspec

from roost.client.starting import PYTHON
from roost.errors import RefusedError, RoostError
from roost.protocol.borrowing import Order, Sight, Source

ANSWER_S = 120
LINE_LIMIT = 16 * 1024 * 1024
INHERITED = ("PATH", "HOME", "XDG_STATE_HOME", "PYTHONPATH", "ROOST_DAEMON")


class ProviderProcess:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._process: asyncio.subprocess.Process | None = None

    async def look(self, names: list[str]) -> Sight:
        return msgspec.convert(await self._call("look", names), Sight)

    async def start(self, order: Order) -> None:
        await self._call("start", order)

    async def stop(self, name: str) -> None:
        await self._call("stop", name)

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()

    async def _call(self, method: str, argument: object) -> Any:
        """After a failure the process is made anew, since its connection to the lender may be what has failed."""
        try:
            async with asyncio.timeout(ANSWER_S):
                process = self._process = self._process or await self._spawn()
                assert process.stdin and process.stdout
                process.stdin.write(msgspec.json.encode([method, argument]) + b"\n")
                answer = msgspec.json.decode(await process.stdout.readuntil())
        except TimeoutError:
            answer = {"error": ["unreachable", f"{self._source.name} gave no answer for {ANSWER_S} s", ""]}
        except (OSError, EOFError, RuntimeError):
            answer = {"error": ["fault", "its provider stopped short", "the server's log may say why"]}
        if "error" in answer:
            self.close()
            code, cause, fix = answer["error"]
            raise RefusedError(code, cause, fix=fix)
        return answer["ok"]

    async def _spawn(self) -> asyncio.subprocess.Process:
        source, command = self._source, [*PYTHON, "-m", "roost.providers"]
        environment = {name: os.environ[name] for name in INHERITED if name in os.environ} | source.environment
        if source.user is not None:
            try:
                account = await asyncio.to_thread(pwd.getpwnam, source.user)
            except (KeyError, ValueError):
                raise RoostError(f"the server's machine has no account {source.user}") from None
            environment.pop("XDG_STATE_HOME", None)
            environment |= {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}
            command = ["setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--init-groups", *command]
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, env=environment, cwd="/", limit=LINE_LIMIT
        )
        assert process.stdin
        process.stdin.write(msgspec.json.encode(source) + b"\n")
        return process
