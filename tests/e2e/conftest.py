import pytest
from tool import Tool


@pytest.fixture
def opsieve(tmp_path):
    return Tool(tmp_path)
