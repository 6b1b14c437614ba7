"""Visits: commands that reach into a running task, to watch its files or to run a further process in it.

    command -- server -- attendant (`attendant`, `services`) -- pipes or a terminal -- the process
                             |                                                            |
                             +------------------- keeper (`visits`) ----------------------+

The keeper forks an attendant for each visit, since a connection or a file may hang and the keeper must not. But it
starts the process itself, so that this is the job's like any other: measured, frozen and killed with it.
`surroundings` gives a job what its own tools need to make such visits. Keepers import the rest at the first visit.
"""
