"""What condor_q, condor_history and condor_status share.

An *output* (`table`, `custom`) says which expressions it needs, and a *source* (`sources`) gives a row of their values
for each job or slot. Values stay as they came over the wire, so a usual listing never loads the ClassAd library.
"""
