"""The pool in a browser: one page, the JSON routes behind it, and metrics.

It is an ordinary client of the home's socket, run by the user who asked for it. So it has exactly that user's rights,
and the server knows nothing of browsers.
"""
