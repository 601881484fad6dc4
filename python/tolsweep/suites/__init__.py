"""The worker of `tolsweep pytest`: it runs a user's tests, and intercepts their assertions."""
