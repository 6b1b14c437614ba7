"""The older name of `classad2`."""

from roost.condor.bindings.modules.classad2 import *  # noqa: F403
