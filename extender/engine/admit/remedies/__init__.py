"""What can be done for a gang that does not fit. They are tried in order."""
