"""Why a pod or a gang waits. Each check is a pure function of a snapshot, live or from a file."""
