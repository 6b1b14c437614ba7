"""The seeded simulation of a whole pool: see docs/simulation.md."""
