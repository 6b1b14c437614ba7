"""The HTCondor dialect: its files, its output and its commands."""
