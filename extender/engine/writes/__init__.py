"""Everything that the engine writes to the API server about pods and gangs."""
