pytest_plugins = [
    "clingate.plugin",
    "fixtures.device",
    "fixtures.federated",
    "fixtures.language_models",
    "fixtures.models",
    "fixtures.synthesizers",
    "plugins.score_matrix",
]
