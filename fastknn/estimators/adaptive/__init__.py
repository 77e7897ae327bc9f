"""The default estimators: map the sample towards independence, then use neighbours."""
