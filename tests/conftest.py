import shutil

import pytest

from tests.helpers import copy_project
from tests.ruby import LISTINGS, SOURCE_HELP, locate_listings


def pytest_addoption(parser):
    parser.addoption("--ruby", metavar="RUBY", help=f"compare live with {SOURCE_HELP}")


@pytest.fixture(scope="session")
def ruby_directory(request):
    source = request.config.getoption("--ruby")
    if source is None:
        pytest.skip("needs --ruby RUBY")
    with locate_listings(source) as directory:
        yield directory


@pytest.fixture
def project_copy(tmp_path):
    return copy_project(tmp_path / "project")


@pytest.fixture
def ruby_copy(ruby_directory, tmp_path):
    directory = tmp_path / "ruby"
    directory.mkdir()
    for name in LISTINGS:
        shutil.copyfile(ruby_directory / name, directory / name)
    return directory


@pytest.fixture
def course_file(tmp_path):
    """A small course file. Its optimal total is -3: steps of one, two and three cells."""
    path = tmp_path / "track.txt"
    path.write_text("S.....G\n")
    return path
