"""Looks at one gang as it stands, and takes its next step."""
