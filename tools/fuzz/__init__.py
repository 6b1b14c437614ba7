"""Fuzzing: whatever a parser is given, it gives a result or a RoostError that quotes little of the input.

`targets` and `protocol` take the input, `seeds` has good examples, `mutation` spoils them, and `fence` keeps what they
say from reaching the machine. `python -m tools.fuzz --help` says how to run them.
"""
