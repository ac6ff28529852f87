import pytest
from installation import install_in


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    return install_in(tmp_path_factory.mktemp("installed"))
