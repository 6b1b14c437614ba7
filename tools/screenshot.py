"""Photograph the web page of a real, busy pool: `python -m tools.screenshot`, as root, writes docs/web.png.

The pool is the tests' lab, so its machines and accounts are pretend, and its jobs sleep. It needs Chromium and the
`browser` extra, and takes a few minutes, in which the charts fill. `--all FOLDER` also keeps the other views.
"""

import argparse
import contextlib
import time
from pathlib import Path

from tests.support import lab as labs
from tests.support.web import chromium

README_PICTURE = Path(__file__).parents[1] / "docs/web.png"
USERS = {"genomics": 61001, "climate": 61002, "vision": 61003}
NODES = {"cpu-01": (32, 256, 0), "cpu-02": (32, 256, 0), "gpu-01": (32, 512, 4), "gpu-02": (16, 256, 4)}

WORK = """#!/bin/sh
for step in $(seq 1 $(shuf -i $1 -n 1)); do echo "step $step of $2"; sleep 4; done
case $2 in sample-?7) echo "$2: the input is truncated" >&2; exit 1; esac
"""
STEP = "executable = work\narguments = $(steps) $(JOB)\noutput = $(JOB).out\nrequest_memory = 2G\nqueue\n"
TILES = [f"tile-{number:02}" for number in range(1, 41)]
DAG = "\n".join(
    [
        *(f'JOB {it} step.sub\nVARS {it} steps="1-1"' for it in ("fetch", "calibrate", "mask", "merge", "report")),
        *(f'JOB {it} step.sub\nVARS {it} steps="1-40"' for it in TILES),
        "PARENT fetch CHILD calibrate mask",
        f"PARENT calibrate mask CHILD {' '.join(TILES)}",
        f"PARENT {' '.join(TILES)} CHILD merge",
        "PARENT merge CHILD report\n",
    ]
)
# When, as a share of the whole time, who, and what.
STORY = (
    (0.00, "genomics", "roost submit --name quality-check --array 24 --memory 4G -- ./work 2-6 lane-{}"),
    (
        0.08,
        "vision",
        "roost submit --name train-segmenter --array 3 --cpus 4 --gpus 1 --memory 48G -- ./work 900-999 {}",
    ),
    (0.15, "climate", "roost submit --name ocean-spinup --cpus 16 --memory 96G --time 1h -- ./work 900-999 ocean"),
    (0.25, "genomics", "roost submit --name align-reads --array 400 --cpus 2 --memory 12G -- ./work 3-9 sample-{}"),
    (0.45, "vision", "roost submit --name sweep-learning-rate --array 36 --gpus 1 --memory 32G -- ./work 3-6 {}"),
    (0.60, "climate", "condor_submit_dag -batch-name regrid-forecast -maxjobs 16 regrid.dag"),
    (0.70, "vision", "condor_hold $(roost submit --name export-model --array 12 --gpus 2 -- ./work 9-9 {})"),
    (
        0.75,
        "climate",
        "echo ./work 900-999 ice | qsub -N sea-ice-ensemble -t 1-6 -d . -l nodes=1:ppn=2,walltime=2:00:00",
    ),
    (0.80, "genomics", "roost submit --name call-variants --array 160 --memory 8G -- ./work 2-6 region-{}"),
    (0.95, "vision", "roost submit --name evaluate --array 8 --gpus 1 --after 2 -- ./work 2-6 {}"),
)


def build(lab):
    head = lab.machine("head", tuple(USERS))
    head.root("roost up --shared --no-worker --listen 127.0.0.1:0")
    for name, (cpus, memory_gb, gpus) in NODES.items():
        machine, token = lab.machine(name, tuple(USERS)), head.root.out("roost invite --all-users")
        cards = "".join(f'[[gpus]]\nid = "{number}"\n' for number in range(gpus))
        machine.root("mkdir /var/lib/roost; cat > /var/lib/roost/roost.toml", stdin=cards)
        machine.root(f"roost join {token} --cpus {cpus} --memory {memory_gb * 1024}")
    shells = {user: head.shell(user) for user in USERS}
    for shell in shells.values():
        for name, text in (("work", WORK), ("step.sub", STEP), ("regrid.dag", DAG)):
            shell.write(name, text, executable=name == "work")
    return shells


def photograph(browser, url, path, scheme="light"):
    with contextlib.closing(browser.new_page(viewport={"width": 1280, "height": 860}, color_scheme=scheme)) as page:
        page.goto(url)
        page.wait_for_selector("#use-chart svg")
        page.wait_for_timeout(1500)
        page.screenshot(path=path, full_page="open=" not in url)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=240, help="how long the pool works first")
    parser.add_argument("--all", type=Path, metavar="FOLDER", help="for the empty pool, the dark theme and the panels")
    arguments = parser.parse_args()
    labs.USERS.clear()
    labs.USERS.update(USERS)
    with contextlib.closing(labs.Lab()) as lab, chromium() as browser:
        shells = build(lab)
        url = shells["genomics"].out("roost web --url")

        def keep(**views):
            for name, fragment in views.items() if arguments.all else ():
                for scheme in ("light", "dark"):
                    photograph(browser, url + fragment, arguments.all / f"{name}-{scheme}.png", scheme)

        keep(empty="")
        began = time.monotonic()
        for share, user, command in (*STORY, (1, "genomics", "true")):
            time.sleep(max(0, began + share * arguments.seconds - time.monotonic()))
            shells[user](command)
        photograph(browser, url, README_PICTURE)
        keep(busy="", dag="&open=6", batch="&open=4", failed="&open=4.17", jobs="&view=jobs&state=running")


if __name__ == "__main__":
    main()
