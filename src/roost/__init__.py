"""Roost, a batch cluster scheduler. Only the names exported here are public: see docs/reference/python.md.

Every command imports this module, so a name is loaded only when it is first used.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.client.api.executor import Executor
    from roost.client.api.jobs import Batch, Job, as_completed
    from roost.client.api.pool import Pool, connect
    from roost.client.api.reports import Node, Progress, Status
    from roost.client.api.temporary import temporary_pool
    from roost.errors import HeldError, RoostError

__all__ = [
    "Batch", "Executor", "HeldError", "Job", "Node", "Pool", "Progress", "RoostError", "Status", "__version__",
    "as_completed", "connect", "temporary_pool",
]  # fmt: skip

__version__ = "0.1.0"

_MODULES = {
    "client.api.executor": ("Executor",),
    "client.api.jobs": ("Batch", "Job", "as_completed"),
    "client.api.pool": ("Pool", "connect"),
    "client.api.reports": ("Node", "Progress", "Status"),
    "client.api.temporary": ("temporary_pool",),
    "errors": ("HeldError", "RoostError"),
}

if not TYPE_CHECKING:  # Or a type checker would take any misspelt name for one of ours.

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(__import__(f"roost.{module}", fromlist=names), name)
        raise AttributeError(f"module 'roost' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
