"""Notices a started gang that has lost members, and restarts it where that helps."""
