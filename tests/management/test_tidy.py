from tests.support import make_agent, run, run_failing


def test_tidy_prints_the_id_of_its_proposal_and_opens_no_second(root, data):
    path = make_agent(root, text="- Vegan\n- Vegan\n")
    done = run("tidy", "ada")
    assert done.stdout == "1\n"
    assert "Proposed a tidy-up. 1 change frees" in done.stderr
    assert path.read_text() == "- Vegan\n- Vegan\n"
    assert "already waits as proposal 1" in run_failing("tidy", "ada").stderr


def test_tidy_prints_no_id_if_there_is_nothing_to_do(root, data):
    make_agent(root)
    done = run("tidy", "ada")
    assert done.stdout == ""
    assert "nothing to tidy up" in done.stderr
