"""What several test files and programs share."""

from pathlib import Path

TESTS = Path(__file__).parents[1]
ROOT = TESTS.parent
DATA = TESTS / "data"
PROGRAMS = TESTS / "programs"
