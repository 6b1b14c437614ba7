"""`roost bindings`: say what to put in PYTHONPATH to use Roost's `htcondor2` in place of HTCondor's."""

from argparse import Namespace

from roost.condor.bindings import FOLDER


def bindings(_: Namespace) -> int:
    print(FOLDER)
    return 0
