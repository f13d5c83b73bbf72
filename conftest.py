pytest_plugins = [
    "clingate.plugin",
    "fixtures.device",
    "fixtures.models",
    "fixtures.synthesizers",
    "plugins.score_matrix",
]
