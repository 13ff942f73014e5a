"""Tests a claim of differential privacy on two neighbouring inputs. It can refute the claim, but never prove it."""

from hushql.owner.audit import Audit, Bucket, QueryAudit, audit

__all__ = ["Audit", "Bucket", "QueryAudit", "audit"]
