"""The measurements that each SQL aggregate needs, and the arithmetic that turns them into its value."""
