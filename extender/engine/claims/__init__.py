"""When pods will end, who has claimed which nodes, and until when."""
