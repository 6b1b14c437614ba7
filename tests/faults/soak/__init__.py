"""Mixed jobs on many machines under random faults, judged by the jobs' own records.

    python -m tests.faults.soak --minutes 30 --workers 20 --seed 1

`workload` submits, `mishaps` breaks things, and `audit` says what went wrong. A seed fixes the choices of both, but
not their timing.
"""
