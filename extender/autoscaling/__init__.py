"""What Gangway tells node autoscalers: which nodes a gang needs, and which pods to leave alone."""
