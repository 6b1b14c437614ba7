"""The open links to workers. Messages are gathered, and leave in one write for each node after each commit."""

from itertools import count

from roost.protocol.limits import MAX_UNREAD_BYTES
from roost.protocol.link import ToWorker
from roost.server.peer import Peer


class Links:
    def __init__(self) -> None:
        self._peers: dict[str, Peer] = {}
        self._numbers = count()
        self._latest: dict[str, int] = {}
        self._outgoing: dict[str, list[ToWorker]] = {}

    def __contains__(self, node: str) -> bool:
        return node in self._peers

    def opened(self) -> int:
        """A number for a connection that is to become a link."""
        return next(self._numbers)

    def attach(self, node: str, peer: Peer, number: int) -> bool:
        """False if the node has since made a later link. The network may deliver a Hello long after it was true."""
        if number < self._latest.get(node, 0):
            return False
        self.hang_up(node)
        self._peers[node], self._latest[node] = peer, number
        return True

    def is_current(self, node: str, peer: Peer) -> bool:
        return self._peers.get(node) is peer

    def hang_up(self, node: str) -> None:
        self._outgoing.pop(node, None)
        if peer := self._peers.pop(node, None):
            peer.writer.close()

    def post(self, node: str, message: ToWorker) -> None:
        if node in self._peers:
            self._outgoing.setdefault(node, []).append(message)

    def flush(self) -> None:
        outgoing, self._outgoing = self._outgoing, {}
        for node, messages in outgoing.items():
            peer = self._peers[node]
            if not peer.writer.is_closing() and peer.writer.transport.get_write_buffer_size() > MAX_UNREAD_BYTES:
                peer.writer.transport.abort()  # What it has missed is made up for when it says hello again.
            peer.post(messages)
