"""What Gangway knows of each kind of workload. `kinds` has a module for each, and `registry` lists them."""
