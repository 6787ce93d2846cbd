import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurank.errors import FileError
from neurank.evaluation.trec2014 import Grades, Judgements, Submission, measure

GOOD, DULL = Grades(2, 4, 3), Grades(2, 2, 2)
HEADER = "groupid,runid,profile,context,rank,title,description,url,docId\n"
grades = st.builds(Grades, st.integers(-2, 2), st.integers(-2, 4), st.integers(-2, 4))


def submission(folder, *documents, run="mine"):
    path = folder / "run.csv"
    rows = [f'g,{run},7,101,{n},Title,"A, b.",{url},\n' for n, url in enumerate(documents, 1)]
    path.write_text(HEADER + "".join(rows))
    return path


@pytest.fixture
def judged(tmp_path):
    (tmp_path / "desc-doc.qrels.txt").write_text(
        "mine 7 101 a 4 4 6 2\nmine 7 101 b 3 3 -1 -1\nother 7 101 b 0 0 1 1\n"
        "other 8 101 a 4 4 1 1\n"
    )
    (tmp_path / "geo-user.qrels").write_text("101 a 2\n101 b 1\n")
    (tmp_path / "geo-nist.qrels").write_text("101 a 0\n")
    return tmp_path


def test_a_worked_example():
    # A dull description (7.45 s, a dislike), a neutral one with a good site (15.94 s), a hit.
    listed = [Grades(2, 1, 4), Grades(1, 2, 3), GOOD, Grades(0, 4, 4), GOOD, GOOD]
    gain = 0.5 * 2 ** (-7.45 / 224) + 0.5 * 2 ** (-23.39 / 224) + 0.25 * 2 ** (-55.27 / 224)
    assert measure(listed) == pytest.approx((2 / 5, 1 / 3, gain))


def test_a_neutral_suggestion_costs_time_but_is_no_dislike():
    assert measure([DULL, GOOD])[2] == pytest.approx(2 ** (-15.94 / 224))


@given(st.lists(grades, min_size=5, max_size=5), st.lists(grades))
def test_nothing_below_rank_five_counts(top, rest):
    assert measure(top + rest) == measure(top)


def test_nist_overrules_a_user_and_an_unanswered_topic_scores_zero(judged):
    table = Judgements.read(judged).evaluate(submission(judged, "a", "b", "unjudged"))
    assert table.select("profile", "p@5", "mrr").rows() == [("7", 0.2, 0.5), ("8", 0, 0)]


def test_the_topics_file_says_what_is_averaged(judged):
    (judged / "topics.csv").write_text("profile,context\r\n7,101\r\n")
    assert Judgements.read(judged / "desc-doc.qrels.txt").topics == [("7", "101")]


def test_three_part_judgements_are_told_from_plain_qrels(judged):
    assert Judgements.are_at(judged)
    assert Judgements.are_at(judged / "desc-doc.qrels.txt")
    assert not Judgements.are_at(submission(judged, "a"))


def test_a_run_that_nobody_judged_is_refused(judged):
    with pytest.raises(FileError, match="nobody judged the run 'new'"):
        Judgements.read(judged).evaluate(submission(judged, "a", run="new"))


def test_stray_quotes_do_not_merge_suggestions(tmp_path):
    rows = 'g,mine,7,101,1,Title,"Open,a,\ng,mine,7,101,2,Title,Close",b,\n'
    (tmp_path / "run.csv").write_text(HEADER + rows)
    with pytest.raises(FileError, match="line 2: A quote opens here and closes on line 3"):
        Submission.read(tmp_path / "run.csv")


def test_a_grade_off_the_scale_is_refused_with_its_line(judged):
    (judged / "geo-nist.qrels").write_text("101 a 0\n101 b 3\n")
    with pytest.raises(FileError, match=r"line 2.*-2 to 2"):
        Judgements.read(judged)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("g,r,7,101,1,T,D,a,\ng,r,7,101,1,T,D,b,\n", "line 2.*repeated"),
        ("g,r,7,101,1,T,D,a,\ng,r,7,101,2,T,D,a,\n", "line 2.*of its own"),
        ("g,r,7,101,2,T,D,a,\n", "skips a rank"),
        ("7 Q0 a 1 0.5 run\n", "line 1.*1 fields"),
        ("", "0 run ids"),
    ],
)
def test_a_broken_submission_is_refused(tmp_path, rows, message):
    (tmp_path / "run.csv").write_text(rows)
    with pytest.raises(FileError, match=message):
        Submission.read(tmp_path / "run.csv")


@pytest.mark.parametrize("lines", ["101 b 0\n101 b 1\n", "101 b 1\n101 b 0\n"])
def test_the_order_of_repeated_judgements_changes_nothing(judged, lines):
    (judged / "geo-user.qrels").write_text(lines)
    assert Judgements.read(judged).evaluate(submission(judged, "b"))["mrr"][0] == 1


def test_a_submission_of_which_nothing_is_judged_is_refused(judged):
    with pytest.raises(FileError, match="None of its suggestions is judged"):
        Judgements.read(judged).evaluate(submission(judged, "x", "y"))
