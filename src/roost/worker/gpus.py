"""The GPUs that this node offers: those that its settings declare, or else those that NVML finds.

A card that goes missing or is used by an outsider stays in the offer, marked unusable. So the slots keep their sizes,
jobs wait for it rather than being told that no machine will do, and `roost status` can say what is wrong.
"""

import asyncio
import ctypes
import glob
import os
import subprocess
from collections.abc import Callable

from msgspec.structs import replace

from roost.client.starting import PYTHON
from roost.core.codec import Decoder
from roost.core.reports import Card
from roost.settings import GpuSettings, Settings

LOOK_EVERY_S = 10.0
ANSWER_WITHIN_S = 20.0
DEVICES = "/dev/nvidia[0-9]*"

Sight = tuple[list[Card], str]  # The cards, and what went wrong.
_decode: Decoder[Sight] = Decoder(Sight)


class Gpus:
    def __init__(self, home: str = "") -> None:
        self._home = home
        self._has_nvml = _has_nvml()
        self._interval_s = LOOK_EVERY_S
        self._seen: list[Card] = []
        self._trouble = ""
        if self._has_nvml:
            self._note(*_look(home))
        elif glob.glob(DEVICES):
            self._trouble = "there are NVIDIA devices, but NVML (libnvidia-ml.so.1) is not installed"

    def offered(self, settings: Settings) -> tuple[list[Card], str]:
        """Each card once for each job that it may run at a time, and a note for `roost status`."""
        self._interval_s = min(LOOK_EVERY_S, settings.health_interval_s)
        if settings.gpus is not None:
            cards = [card for declared in settings.gpus for card in [self._declared(declared)] * declared.jobs]
        else:
            cards = _visible(self._seen)
        notes = [self._trouble, *(f"GPU {it.id} is {it.unusable}" for it in cards if it.unusable)]
        if self._seen and not cards and settings.gpus is None:
            notes.append("its GPUs are hidden by the CUDA_VISIBLE_DEVICES that it was started with")
        return cards, "; ".join(dict.fromkeys(filter(None, notes)))

    async def watch(self, on_change: Callable[[], None]) -> None:
        while self._has_nvml:
            await asyncio.sleep(self._interval_s)
            before = self._seen, self._trouble
            self._note(*await asyncio.to_thread(_look, self._home))
            if (self._seen, self._trouble) != before:
                on_change()

    def _note(self, cards: list[Card], trouble: str) -> None:
        if trouble:
            missing = {card.id: replace(card, unusable="not answering") for card in self._seen}
            cards = list((missing | {card.id: card for card in cards}).values())
        self._seen, self._trouble = cards, trouble

    def _declared(self, declared: GpuSettings) -> Card:
        """Under its UUID if NVML knows it, since CUDA may number the cards in another order."""
        card = next((it for it in self._seen if _is_named(it, declared.id)), Card(declared.id))
        given = {"DeviceName": declared.name, "GlobalMemoryMb": declared.memory_mb, "Capability": declared.capability}
        return replace(card, facts=card.facts | {name: value for name, value in given.items() if value is not None})


def _is_named(card: Card, name: str) -> bool:
    """As CUDA reads a name: an index, or the beginning of a UUID."""
    return str(card.facts.get("DeviceIndex")) == name or (len(name) > len("GPU-") and card.id.startswith(name))


def _visible(cards: list[Card]) -> list[Card]:
    """A worker that was given only some cards, as by another scheduler, hands out no others."""
    if (names := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return cards
    return [card for card in cards if any(_is_named(card, name.strip()) for name in names.split(","))]


def _has_nvml() -> bool:
    try:
        ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return False
    return True


def _look(home: str) -> Sight:
    command = [*PYTHON, "-m", "roost.worker.nvml", home]
    try:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    except OSError as error:
        return [], f"NVML cannot be asked: {error.strerror}"
    try:
        output, _ = process.communicate(timeout=ANSWER_WITHIN_S)
    except subprocess.TimeoutExpired:
        process.kill()  # And not waited for: it may be stuck in the driver.
        return [], "NVML does not answer"
    return ([], "NVML crashed; see logs/worker.log") if process.returncode else _decode(output)
