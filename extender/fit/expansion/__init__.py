"""What each kind of workload would make. `table` lists the kinds; an operator's own ways have a module each."""
