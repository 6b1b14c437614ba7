"""Looking on while a pool borrows machines."""

import json

# Notes each start, and ends when the file `go` is there. Every machine of a test sees its folder.
WAITER = '#!/bin/sh\necho "$1" >> {0}/starts\nuntil [ -e {0}/go ]; do sleep 0.1; done\necho "done $1" > result.$1\n'


def submit_waiters(sh, count, *lines):
    """Gives the cluster."""
    sh.write("waiter.sh", WAITER.format(sh.folder), executable=True)
    common = ["executable = waiter.sh", "arguments = $(Cluster).$(Process)", "log = log", "should_transfer_files = YES"]
    said = sh("condor_submit -terse -", stdin="\n".join([*common, *lines, f"queue {count}\n"]))
    return said.stdout.partition(".")[0]


def starts(sh):
    return sorted(sh.read("starts").split()) if (sh.folder / "starts").exists() else []


def lenders(sh, command="grow"):
    return json.loads(sh(f"roost {command} --json").stdout)["lenders"]


def workers(sh, command="grow"):
    return [worker for lender in lenders(sh, command) for worker in lender["workers"]]


def nodes(sh):
    return [it["name"] for it in json.loads(sh("roost status --json").stdout)["workers"]]
