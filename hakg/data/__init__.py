"""What a dataset is, and the ways to get one."""
