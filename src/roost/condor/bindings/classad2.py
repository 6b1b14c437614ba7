"""HTCondor's ClassAd bindings, as far as `htcondor2` needs them."""

from roost.condor.bindings.ads import ClassAd, ExprTree, Value, quote, unquote
from roost.condor.bindings.exceptions import ClassAdException

__all__ = ["ClassAd", "ClassAdException", "ExprTree", "Value", "quote", "unquote"]
