import json

from job_folders import Sweep

from neurank.cli.main import main


def test_json_alone_goes_to_standard_output_and_notes_are_logged(tmp_path, capsys, caplog):
    sweep = Sweep(tmp_path)
    old, new = sweep.job(sources={"data": "old", "code": "", "own": ""}), sweep.job()
    assert main(["report", str(tmp_path), "--format", "json", "--baseline", "random"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["selected"]["deploy"] == str(new.path)
    assert old.path.name in printed.err + caplog.text


def test_the_ending_of_the_output_chooses_the_format(tmp_path):
    Sweep(tmp_path).job()
    assert main(["report", str(tmp_path), "--output", str(tmp_path / "paper" / "table.tex")]) == 0
    assert r"\toprule" in (tmp_path / "paper" / "table.tex").read_text()


def test_a_failed_report_leaves_the_earlier_file(tmp_path):
    Sweep(tmp_path).job()
    (output := tmp_path / "table.md").write_text("earlier")
    assert main(["report", str(tmp_path), "--baseline", "absent", "--output", str(output)]) == 1
    assert output.read_text() == "earlier"
