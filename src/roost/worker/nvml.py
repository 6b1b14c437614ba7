"""One look at this machine's NVIDIA cards, printed as JSON.

A sick driver hangs or crashes its callers, and cannot be reloaded while anyone has it open. So this is a process of
its own, which the worker can give up on.

    python -m roost.worker.nvml HOME
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

import psutil
import pynvml

from roost.core.codec import encode
from roost.core.reports import Card
from roost.worker.wire import KEEPER_VARIABLE

MPS_SERVER = "nvidia-cuda-mps"  # It holds a card on behalf of other processes.


def look(home: str) -> tuple[list[Card], str]:
    """The cards, and what went wrong. One card that is lost does not hide the others."""
    cards: list[Card] = []
    trouble = ""
    try:
        pynvml.nvmlInit()
        cuda = pynvml.nvmlSystemGetCudaDriverVersion()
        driver = {
            "NvidiaDriver": pynvml.nvmlSystemGetDriverVersion(),
            "DriverVersion": float(f"{cuda // 1000}.{cuda % 1000 // 10}"),
            "MaxSupportedVersion": cuda,
        }
        for index in range(pynvml.nvmlDeviceGetCount()):
            try:
                cards += _cards_of(pynvml.nvmlDeviceGetHandleByIndex(index), {"DeviceIndex": index, **driver}, home)
            except pynvml.NVMLError as error:
                trouble = f"NVML cannot read GPU {index}: {error}"
    except pynvml.NVMLError as error:
        trouble = f"NVML failed: {error}"
    return cards, trouble


def _cards_of(device: Any, facts: dict[str, Any], home: str) -> Iterator[Card]:
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(device)
    for part in _parts(device):
        own = {"DeviceName": pynvml.nvmlDeviceGetName(part), "Capability": float(f"{major}.{minor}")}
        with contextlib.suppress(pynvml.NVMLError_NotSupported):  # As where it shares the machine's memory.
            own["GlobalMemoryMb"] = pynvml.nvmlDeviceGetMemoryInfo(part).total // 2**20
        yield Card(pynvml.nvmlDeviceGetUUID(part), own | facts, _outsider(part, home))


def _parts(device: Any) -> Iterator[Any]:
    """A card that is divided by MIG can be used only through its instances."""
    try:
        divided = pynvml.nvmlDeviceGetMigMode(device)[0] == pynvml.NVML_DEVICE_MIG_ENABLE
    except pynvml.NVMLError_NotSupported:
        divided = False
    if not divided:
        yield device
        return
    for index in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(device)):
        with contextlib.suppress(pynvml.NVMLError_NotFound):
            yield pynvml.nvmlDeviceGetMigDeviceHandleByIndex(device, index)


def _outsider(device: Any, home: str) -> str:
    """A desktop only draws, and so is not among the processes that compute."""
    with contextlib.suppress(pynvml.NVMLError_NotSupported):
        for process in pynvml.nvmlDeviceGetComputeRunningProcesses(device):
            if not _is_ours(process.pid, home):
                return f"busy with process {process.pid}, which is no job of this node"
    return ""


def _is_ours(pid: int, home: str) -> bool:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.name().startswith(MPS_SERVER):
            return True
        for relative in (process, *process.parents()):  # It may have overwritten its own environment.
            variables = relative.environ()
            if KEEPER_VARIABLE in variables:
                return variables.get("ROOST_HOME") == home
    return False


if __name__ == "__main__":
    os.write(1, encode(look(sys.argv[1])))
