"""What the query and the policy imply about a relation. Accuracy rests on it, and privacy does not."""
