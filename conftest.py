pytest_plugins = ["clingate.plugin", "fixtures.device", "fixtures.models", "plugins.score_matrix"]
