import gc

import pytest

from bench import queue_work


@pytest.mark.parametrize("queue", queue_work.QUEUES)
def test_waiting_work_starts_in_the_room_that_the_benchmark_frees(monkeypatch, queue):
    monkeypatch.setattr(queue_work, "NODES", 10)
    monkeypatch.setattr(gc, "freeze", lambda: None)
    driver = queue_work.ready_driver(queue, 200, gated=True)
    assert driver.started == 0
    queue_work.seconds_an_end(driver, 24)
    assert 0 < driver.started <= 24
