"""Where a job's container image is to be found on its node, and which of the node's runtimes can run it."""

import os

from roost.core.ad import JobAd
from roost.protocol.launch import URL, Container, Inputs, Launch

_REGISTRIES = ("docker://", "oras://", "library://")  # The runtime fetches these.
_EVERYWHERE = "/cvmfs/"
_FOR_FILES = ("apptainer", "singularity")


def image_of(ad: JobAd) -> str:
    if name := ad.text("DockerImage"):
        return f"docker://{name}"
    return ad.text("ContainerImage") or ad.text("SingularityImage")


def add_container(launch: Launch, ad: JobAd, image: str, runtimes: list[str], *, shares_files: bool) -> None:
    """An image that the node can see is used where it lies, since it may be gigabytes."""
    network = ad.text("DockerNetworkType")
    if image.startswith("docker://"):
        order: tuple[str, ...] = ("docker", "podman", *_FOR_FILES)
    else:
        order = _FOR_FILES if URL.match(image) else (*_FOR_FILES, "podman")
    if network not in ("", "host", "none", "nat"):
        order = tuple(name for name in order if name not in _FOR_FILES)
    if not image.startswith(_REGISTRIES):
        may_travel = ad.flag("TransferContainer", ad.states("ContainerImage")) and not image.startswith(_EVERYWHERE)
        travels = bool(URL.match(image)) or (may_travel and not shares_files)
        image = _place(image.rstrip("/"), ad.text("Iwd", "/"), launch.inputs, travels=travels)
    launch.container = Container(
        image,
        [name for name in order if name in runtimes],
        target=ad.text("ContainerTargetDir"),
        entrypoint=ad.states("DockerImage") and not ad.flag("DockerOverrideEntrypoint"),
        lends_program=bool(launch.command) and launch.inputs is None and ad.flag("TransferExecutable", True),
        network=network,
        always_pull=ad.text("DockerPullPolicy").lower() == "always",
    )


def _place(image: str, folder: str, inputs: Inputs | None, *, travels: bool) -> str:
    """A relative path starts in the job's own folder."""
    name = os.path.basename(image)
    if inputs is not None:
        if travels and image not in inputs.paths:
            inputs.paths = [*inputs.paths, image]
        if image in inputs.paths:
            return image if inputs.preserve_paths and not (os.path.isabs(image) or URL.match(image)) else name
        if any(os.path.basename(path) == image for path in inputs.paths):
            return image
    return os.path.join(folder, image.removeprefix("file://"))
