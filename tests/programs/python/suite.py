"""A user's tests. Each one's name says how it must end under gpudbg."""

import unittest

import pytest
from device import launch


@pytest.mark.parametrize("floats", [20, 24])
def test_failed_overrun(floats):
    launch(floats)


def test_passed_after_an_overrun():
    launch(32)


@pytest.mark.gpudbg(expect="oob")
def test_passed_as_expected():
    launch(21)


def test_failed_after_an_expected_one():
    launch(22)


@pytest.mark.gpudbg(expect="oob")
def test_failed_for_want_of_it():
    launch(32)


@pytest.mark.gpudbg(allow=["oob", "nan"])
@pytest.mark.parametrize("floats", [23, 32])
def test_passed_as_allowed(floats):
    launch(floats)


@pytest.mark.gpudbg(allow="nan")
def test_failed_by_another_kind():
    launch(25)


@pytest.mark.gpudbg(allow="obb")
def test_failed_by_a_misspelling():
    launch(32)


def test_passed_with_a_warning():
    launch(32, 0.0)


def test_failed_twice_over():
    launch(26)
    raise ValueError("its own failure")


@pytest.mark.parametrize("turn", [1, 2])
def test_failed_race(turn):
    launch(1, kernel=b"collide")


def test_failed_in_a_subtest(subtests):
    with subtests.test():
        launch(29)


@pytest.fixture
def overrun():
    launch(27)


def test_error_in_a_fixture(overrun):
    launch(32)


class Case(unittest.TestCase):
    def test_failed_in_a_class(self):
        launch(28)
