"""Steers the ladder and estimates true totals from its noisy readings. It sees nothing private."""
