pytest_plugins = [
    "clingate.plugin",
    "fixtures.device",
    "fixtures.language_models",
    "fixtures.models",
    "plugins.score_matrix",
]
