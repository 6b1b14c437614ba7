"""A generated workload, replayed on a pretend clock through Roost's scheduler and through two textbook ones."""
