"""Profiles, experiments, the run store, the runner and the command line."""
