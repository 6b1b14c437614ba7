"""Importing this gives `roost.condor.bindings.htcondor2`."""

from _roost_bindings import stand_in

stand_in(__name__, "htcondor2")
