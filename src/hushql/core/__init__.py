"""TRUSTED. The guarantee rests on this code: it checks a plan, charges for it, and adds the noise."""
