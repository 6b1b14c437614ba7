"""The systems that Roost is measured against."""

from benchmarks.peers.peer import Peer, Runner, Scheduler

__all__ = ["Peer", "Runner", "Scheduler"]
