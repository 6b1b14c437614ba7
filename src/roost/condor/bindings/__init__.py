"""The part of HTCondor's Python bindings that workflow tools call.

The modules `htcondor2`, `htcondor`, `classad2` and `classad` are in a folder that Python does not search, so they never
shadow HTCondor's own wheel. `roost bindings` prints that folder, and putting it in PYTHONPATH switches them on.
"""

import os

FOLDER = os.path.join(os.path.dirname(__file__), "modules")
