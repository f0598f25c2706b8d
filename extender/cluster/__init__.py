"""What the cluster looks like: slim records of its objects, and the ledger of used and held room."""
