import pytest

from browser import Tab, chromium
from harness import Node
from machines import Server


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path)
    yield node
    running = [agent for agent in node.agents if agent.process.poll() is None]
    statuses = [agent.stop() for agent in running]
    for agent in node.agents:
        print(agent.log())
    assert all(status == 0 for status in statuses)


@pytest.fixture
def server(node):
    return Server(node)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    made = Tab(browser)
    yield made
    made.close()
