"""Stand-ins for a library that is installed, but cannot load a part of the system that it needs."""

import os
from types import ModuleType

import pytest


def stand_in(library, reason):
    """Return a module that tests can be collected with, and that skips each test that uses it."""

    def skip_within_a_test():
        if "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip(reason)

    class Unavailable(type):
        def __getattr__(cls, name):
            if name.startswith(("_", "pytest")):
                raise AttributeError(name)
            # A file that looks further into the library while it is collected skips as a whole.
            pytest.skip(reason, allow_module_level=True)

    class Absent(metaclass=Unavailable):
        def __init__(self, *args, **options):
            skip_within_a_test()

        def __getattr__(self, name):
            if name.startswith("__") and not name.startswith("__sklearn"):
                raise AttributeError(name)
            skip_within_a_test()
            return Absent

    class Library(ModuleType):
        def __getattr__(self, name):
            # Tools that go through all modules ask each for names such as __file__.
            if name.startswith("_"):
                raise AttributeError(name)
            return Absent

    return Library(library)
