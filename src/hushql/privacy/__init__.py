"""TRUSTED. Ownership, certificates, mechanisms and noise: the guarantee rests on this code."""
