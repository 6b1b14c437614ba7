"""DAGs: workflows whose nodes are submissions, with HTCondor's files and commands.

`reading` turns DAG files into a `graph`, and `submitting` queues the job that manages it. That job, the `manager`, is
an ordinary client. `flow` decides what each node does next, `progress` remembers the results, and `reports` and
`picture` tell others how it stands.
"""
