"""Jobs' files on their way between the submit node, the server's spool and a scratch folder.

On the execute node a keeper moves them (`sandbox`); on the submit node, the owner's file helper (`helper`).
"""
