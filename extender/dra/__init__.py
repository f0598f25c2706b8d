"""Dynamic resource allocation, as a source of the device table. The scheduler allocates; Gangway only counts."""
