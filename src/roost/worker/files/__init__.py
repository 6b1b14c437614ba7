"""Jobs' files on their way between the submit node, the server's spool and a scratch folder.

On the execute node a keeper moves them (`sandbox`); on the submit node, the owner's file helper (`helper`).
Inputs go from its `supply` to the keeper's `intake`, which keeps them in a `cache` for the owner's next job.
"""
