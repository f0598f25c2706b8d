"""What administrators have ordered: work that is held, and work that is expedited."""
