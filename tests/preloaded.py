"""What `tests.forking` imports once. None of it reads the settings."""

import gc
from importlib import import_module

from memory.core.prompt.counter import counter_for

for name in (
    "django.core.management.commands.migrate",
    "django.templatetags.static",
    "django.urls",
    "django.views.generic",
    "memory.core.store.discovery",
    "memory.core.store.saving",
    "memory.core.tools.table",
    "tests.forking",
):
    import_module(name)
counter_for()  # loads the tests' vocabulary, which is used again only for the same folder
gc.freeze()
