import pytest

from paramspace.analyses.population import model, workflow
from paramspace.inference.windowed_adaptation import Schedule


@pytest.fixture
def short_chains(monkeypatch):
    """Many short chains give a small study about 1,000 effective draws in half the default time."""
    schedule = Schedule(48, (1, 1, 1, 2, 1), min_call_count=12, max_rhat=1.08)
    monkeypatch.setattr(model, "choose_schedule", lambda *_: schedule)


@pytest.fixture
def no_leave_one_out(monkeypatch):
    """Skip the leave-one-out scores of a comparison, which can cost more than its chains."""
    monkeypatch.setattr(workflow, "score_left_out", lambda population: None)
