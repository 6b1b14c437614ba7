"""The container that a job runs in, and the kind of machine that takes."""

from __future__ import annotations

import os

from roost.condor.submit import values
from roost.condor.submit.program import CONTAINER_UNIVERSES, PARALLEL, VANILLA, absolute, has_image
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.submit.job import Job
    from roost.condor.submit.sheet import Field, Fields

_SCHEMES = ("docker", "oras", "library", "http", "https", "file")


def image(job: Job, name: str) -> Field:
    text = job.text(name).strip('"').strip()
    if name == "docker_image":
        text = text.removeprefix("docker://")
        if text.startswith("-") or len(text.split()) > 1:
            raise values.invalid(job, name, "the name of an image, such as python:3.12")
    return text or None


def target_folder(job: Job, name: str) -> Field:
    path = job.text(name).strip('"')
    if path and (not path.startswith("/") or not path.strip("/") or ":" in path):
        raise values.invalid(job, name, "an absolute path in the container, such as /srv")
    return path.rstrip("/") or None


def container(job: Job) -> Fields:
    universe = job.text("universe").lower()
    if not has_image(job):
        if universe in CONTAINER_UNIVERSES:
            wanted = "docker_image" if universe == "docker" else "container_image or docker_image"
            raise InputError(f"{universe} jobs require a {wanted}", fix=f"add a line such as: {universe}_image = ...")
        return {}
    if job.has("container_image") and job.has("docker_image"):
        raise InputError("cannot declare both docker_image and container_image", fix="remove one of the two lines")
    if job.get("JobUniverse") not in (VANILLA, PARALLEL):
        raise InputError(f"a job of the {universe} universe cannot run in a container", fix="remove the universe line")
    if isinstance(given := job.get("ContainerImage"), str):
        _advise(job, given)
    return {"WantDocker" if universe == "docker" else "WantContainer": True}


def _advise(job: Job, given: str) -> None:
    job.raw("container_image")
    scheme, is_url, _ = given.partition("://")
    if is_url and scheme not in _SCHEMES:
        job.warn(f"Roost cannot fetch {quote(given)}; it knows only {', '.join(_SCHEMES)} images")
    path = absolute(job.sheet.sample(job.marked("Iwd")), given)
    travels = job.get("TransferContainer") is not False and not given.startswith("/cvmfs/")
    if not is_url and travels and job.options.check_files and not os.path.exists(path):
        job.hint(f"the image {quote(given)} does not exist; one in a registry is written as docker://{given}")


def clauses(job: Job) -> list[str]:
    """Any runtime can fetch a Docker image, but only Apptainer reads a file, and only an engine has networks."""
    given = job.get("ContainerImage") or job.get("SingularityImage")
    if job.get("DockerImage") or (isinstance(given, str) and given.startswith("docker://")):
        ability = "HasDockerURL"
    elif isinstance(given, str) and ("://" in given or given.endswith((".sif", ".simg", ".img"))):
        ability = "HasSIF"
    elif given:
        ability = "HasSandboxImage"
    else:
        return []
    has_network = job.get("DockerNetworkType") not in (None, "host", "none", "nat")
    return [f"(TARGET.{name})" for name in (ability, *["HasDocker"] * has_network)]
