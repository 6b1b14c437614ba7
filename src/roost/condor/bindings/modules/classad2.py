"""Importing this gives `roost.condor.bindings.classad2`."""

from _roost_bindings import stand_in

stand_in(__name__, "classad2")
