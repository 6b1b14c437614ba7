"""tls_copy.py SOURCE TARGET: copy a file between two processes, over TLS on loopback, and print the seconds."""

import os
import socket
import ssl
import sys
import time

from roost.server import door_key

BLOCK = 1024 * 1024


def send(listener: socket.socket, context: ssl.SSLContext, path: str) -> None:
    with context.wrap_socket(listener.accept()[0], server_side=True) as connection, open(path, "rb") as file:
        while block := file.read(BLOCK):
            connection.sendall(block)


def receive(address: tuple[str, int], path: str) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # The other end is our own child.
    with context.wrap_socket(socket.create_connection(address)) as connection, open(path, "wb", BLOCK) as file:
        block = memoryview(bytearray(BLOCK))
        while size := connection.recv_into(block):
            file.write(block[:size])


def main(source: str, target: str) -> int:
    context = door_key.tls_context(door_key.make_key())  # So the cipher is the one that Roost uses.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        began = time.perf_counter()
        if os.fork() == 0:
            send(listener, context, source)
            return 0
        receive(listener.getsockname(), target)
    print(time.perf_counter() - began)
    return os.waitstatus_to_exitcode(os.wait()[1])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
