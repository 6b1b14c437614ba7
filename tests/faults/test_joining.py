"""Joining over a real network, with each of the things that go wrong on one."""

import sys

import pytest
from msgspec.structs import replace

from roost.protocol.token import parse_token
from tests.cli.test_upgrade import install
from tests.faults.lab import PORT, until

FORWARD = f"""
import asyncio
async def pour(source, sink):
    while data := await source.read(65536):
        sink.write(data)
    sink.close()
async def serve(reader, writer):
    far_reader, far_writer = await asyncio.open_connection("192.0.2.1", {PORT})
    await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer), return_exceptions=True)
async def main():
    server = await asyncio.start_server(serve, "0.0.0.0", 2222)
    open("forwarding", "w").close()
    await server.serve_forever()
asyncio.run(main())
"""
CAUSES = (
    "does not resolve",
    "was refused",
    "timed out",
    "does not know this token",
    "token expired",
    "version mismatch",
)


@pytest.mark.heavy
def test_each_fault_has_its_own_message_and_a_forwarded_port_gets_past_the_firewall(lab):
    head, gate, node = lab.serve(), lab.machine("gate"), lab.machine("node", filesystem_domain="apart")
    token, brief = head("roost invite"), head("roost invite --expires 1s")
    until(lambda: "expired" in head("roost access"), "the brief token to expire")

    def cause(command, token=token):
        done = node.run(command, token)
        assert done.returncode == 1 and len(done.stderr.splitlines()) > 1, "a cause, and then a fix"
        return [it for it in CAUSES if it in done.stderr]

    direct = f"roost join - --via {head.address}:{PORT}"
    assert cause(f"roost join - --via haed:{PORT}") == ["does not resolve"]
    assert cause(f"roost join - --via {head.address}:{PORT + 1}") == ["was refused"]
    assert cause(direct, brief) == ["token expired"]
    assert cause(direct, str(replace(parse_token(token), secret=bytes(16)))) == ["does not know this token"]
    install(lab.root / "site", "99.0", protocol=99)
    assert cause(f"PYTHONPATH={lab.root}/site {direct}") == ["version mismatch"]
    rule = f"type filter hook input priority 0; ip saddr {node.address} drop;"
    head("nft -f -", f"table ip wall {{\nchain input {{ {rule} }}\n}}\n")
    assert cause(direct) == ["timed out"]

    (lab.work / "forward.py").write_text(FORWARD)
    forwarder = gate(f"{sys.executable} forward.py >/dev/null 2>&1 & echo $!")
    until((lab.work / "forwarding").exists, "the forwarder")
    node(f"roost join - --via {gate.address}:2222", token)
    head.mount(private := lab.root / "private")
    assert head(f"cd {private}; roost logs -f $(echo hostname | qsub)") == "node"

    gate(f"kill {forwarder}")
    until(lambda: "was refused" in node.run("roost doctor").stdout, "the doctor to name the cause")
