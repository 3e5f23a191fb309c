"""A workspace's files: paths, params, bundles and upgrades."""
