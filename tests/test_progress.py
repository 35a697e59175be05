from mammolab.progress import Relay, reporting_to, track


def test_a_workers_brief_tasks_do_not_count_as_epochs(tmp_path):
    relay, steps = Relay(tmp_path / "progress.txt", "job", 10), []
    with reporting_to(tmp_path / "progress.txt"), track("Training", 10) as epoch:
        with track("Scoring", 5, briefly=True) as brief:
            for _ in range(5):
                brief("")
        epoch("AUC 0.7")
    relay.pass_on(steps.append, "running", is_over=False)
    assert steps == ["running; job: AUC 0.7"]
