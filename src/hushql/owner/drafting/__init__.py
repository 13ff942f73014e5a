"""Drafts a policy from the owner's data. It reads every row, and writes no private value into the policy."""
