from namespace import isolated


@isolated
def test_two_learners_make_the_updates_of_one_that_has_the_whole_batch():
    from learner_pairs import differences

    for case, found in differences().items():
        assert found["updates"] >= 2, case
        assert found["gap"] < 1e-3 * found["moved"], (case, found)
        assert found["metrics_gap"] < 1e-4, (case, found)
