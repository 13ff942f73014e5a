"""Pictures of answers. Altair is optional and slow to import, so it is loaded only to draw."""
