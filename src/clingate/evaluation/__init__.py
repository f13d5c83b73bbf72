"""Planning, running, scoring and judging a suite: what the plugin and the command line share."""
