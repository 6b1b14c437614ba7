"""The Torque and PBS dialect: its scripts, its output and its commands."""
