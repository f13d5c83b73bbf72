pytest_plugins = [
    "clingate.plugin",
    "fixtures.device",
    "fixtures.federated",
    "fixtures.models",
    "plugins.score_matrix",
]
