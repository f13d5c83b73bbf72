pytest_plugins = [
    "clingate.plugin",
    "fixtures.device",
    "fixtures.federated",
    "fixtures.models",
    "fixtures.synthesizers",
    "plugins.score_matrix",
]
