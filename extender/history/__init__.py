"""What has run and what it used: the stored format, and the arithmetic on it. docs/history.md describes both."""
