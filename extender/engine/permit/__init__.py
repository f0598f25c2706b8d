"""The scheduler's Permit, rebuilt from held bind calls: steer each member, hold its bind, commit or time out."""
