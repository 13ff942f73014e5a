"""The owner's comparison of mechanisms with the true answer. It is not private, so no analyst may reach it."""
