"""General statistics that know nothing of surgery: estimates, the bootstrap, ranks and survival."""
