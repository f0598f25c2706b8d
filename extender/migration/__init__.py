"""Translates the configuration of scheduler-plugins into Gangway's."""
