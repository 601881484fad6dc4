"""Gives a test suite other random numbers in each trial, whatever seeds it has fixed."""
