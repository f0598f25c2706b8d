"""The checks behind `why`, `doctor` and `fit`. Each is a pure function of a snapshot, live or from a file."""
