"""Decides what to measure and how to share epsilon. It sees the query, the policy and public rows only."""

from hushql.planner.choice import make_plan

__all__ = ["make_plan"]
