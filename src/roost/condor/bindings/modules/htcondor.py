"""The older name of `htcondor2`."""

from roost.condor.bindings.modules.htcondor2 import *  # noqa: F403
from roost.condor.bindings.modules.htcondor2 import __getattr__  # noqa: F401
