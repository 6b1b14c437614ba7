"""A node's side of the pool: the worker, the keepers that run its jobs, and the helpers that move their files.

    worker (`daemon`, `dispatch`) -- nursery --+-- keeper (`keeper`, `task`) -- a job's processes
                                               +-- file helper (`files.helper`)

The nursery imports this package and must stay small, so nothing is imported here.
"""
