"""Programs for those who work on Roost. None of them is installed."""
