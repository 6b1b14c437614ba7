"""Roost against its targets and its peers: `python -m benchmarks --help`.

Each module of `measurements` does some work, checks that it was really done, and gives figures and goals (`results`).
`pool` drives Roost through its commands, `peers` the others, and `programs` run beside them in processes of their own.
"""
