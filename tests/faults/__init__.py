"""Real faults, on real processes: see docs/reliability.md."""
