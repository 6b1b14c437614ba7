"""The Python API. What `roost/__init__.py` exports from here is public, and nothing else.

A `Pool` turns a command into a description (`describing`) and hands out `Job` and `Batch` handles (`jobs`), which are
only numbers: all state stays in the server. So handles are cheap, never stale, and safe to share between threads.
"""
