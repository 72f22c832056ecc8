"""Loads every module of test/fixtures, so that a new topic needs only a new file."""

import pkgutil

import pytest

import fixtures

pytest.register_assert_rewrite("support")
pytest_plugins = [f"fixtures.{module.name}" for module in pkgutil.iter_modules(fixtures.__path__)]
