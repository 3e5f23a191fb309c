"""A workspace's paths, its params and the tables that its stages write."""
