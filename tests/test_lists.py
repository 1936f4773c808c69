"""Trial lists and score files as people save them."""

import contextlib

import numpy as np
import pytest
from helpers import cli
from hypothesis import example, given, settings
from hypothesis import strategies as st

from timbrel import TimbrelError
from timbrel.errors import CorpusError
from timbrel.evaluation.evaluate import metrics
from timbrel.evaluation.lists import read_scores, read_trials, write_scores
from timbrel.evaluation.trials import Design, Scored

ROWS = [
    ("116", "Zoë.wav", "3.5", "target"),
    ("116", "b.wav", "-0.25", "nontarget"),
    ("84", "Zoë.wav", "2", "nontarget"),
    ("84", "b.wav", "1e-1", "target"),
]


def table(separator=" ", order=(0, 1, 2, 3), cell=str):
    return "".join(separator.join(cell(row[i]) for i in order) + "\n" for row in ROWS)


def decimal_comma(cell):
    return cell if cell.endswith("wav") else cell.replace(".", ",")


FORMS = {
    "spaces": table(),
    "aligned": table(cell=lambda cell: cell.rjust(12)),
    **{repr(separator): table(separator) for separator in ("\t", ",", ";", ", ", " | ")},
    "crlf": table().replace("\n", "\r\n"),
    "cr": table().replace("\n", "\r"),
    "bom": "\ufeff" + table(),
    "blank lines": "\n" + table(",").replace("\n", "\n\n,,,\n"),
    "header": "Enrol ID,Test,LLR,Target\n" + table(","),
    "unknown header": "who\twhat\thow\ttruly\n" + table("\t"),
    "title": "Results of 12 May;;;\n;;;\nspeaker;probe;score;label\n" + table(";"),
    "title alone": "Results 2026\n" + table(),
    "comment": "# made by some tool 2\n" + table(),
    "upper case": table().replace("target", "TARGET").replace("non", "NON"),
    "digits": table().replace("nontarget", "0").replace("target", "1"),
    "decimal commas": table(";", cell=decimal_comma),
    "decimal commas and spaces": table(cell=decimal_comma),
    "quoted": table(",", cell=lambda cell: f'"{decimal_comma(cell)}"'),
    "score first": table(order=(2, 3, 0, 1)),
    "trailing separator": table(",").replace("\n", ",\n"),
    "decomposed": table().replace("ë", "e\u0308", 1),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(form, encoding, tmp_path):
    text = FORMS[form] if encoding == "utf-8" else FORMS[form].lstrip("\ufeff")
    (tmp_path / "scores").write_bytes(text.encode(encoding))
    scored = read_scores(tmp_path / "scores")
    assert (scored.design.models, scored.design.probes) == (["116", "84"], ["Zoë.wav", "b.wav"])
    assert scored.score.tolist() == [3.5, -0.25, 2, 0.1]
    assert scored.design.target.tolist() == [True, False, False, True]


@pytest.mark.parametrize(
    "text",
    ["1 a/1.wav a/2.wav\n0 a/1.wav b/1.wav\n", "a/1.wav a/2.wav target\na/1.wav b/1.wav nontarget"],
)
def test_voxceleb_and_kaldi_lists(text, tmp_path):
    (tmp_path / "trials").write_text(text)
    (tmp_path / "scores").write_text("a/1.wav b/1.wav 0\nx y 9\na/1.wav a/2.wav 1\n")
    design = read_trials(tmp_path / "trials")
    assert design.target.tolist() == [True, False]
    assert design.probe_speaker[0] == design.model_speaker[0] != design.probe_speaker[1]
    assert read_scores(tmp_path / "scores", design).score.tolist() == [1, 0]
    (tmp_path / "scores").write_text("a/1.wav b/1.wav 0.5\n")
    with pytest.raises(CorpusError, match=r"no score for a/1\.wav a/2\.wav"):
        read_scores(tmp_path / "scores", design)


def test_trials_without_names_claim_no_speakers(tmp_path):
    (tmp_path / "scores").write_text("2.5 1\n0.5 0\n1.5 1\n1.7 0\n")
    ran = cli("metrics", tmp_path / "scores", "--report", tmp_path / "report.html")
    assert ran.out.startswith("2 target trials, 2 impostor trials; 95% intervals over trials")
    assert "confused" not in (tmp_path / "report.html").read_text()


def test_scores_and_labels_alone(tmp_path):
    (tmp_path / "scores").write_text("1.0 target\n3.0 target\n0.0 nontarget\n2.0 nontarget\n")
    assert cli("metrics", tmp_path / "scores", "--json").json[0]["open_set_eer"]["value"] == 0.25


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table().replace("-0.25", "nan"), "line 2: expected a score, got 'nan'"),
        (table().replace("-0.25", "n/a"), "line 2: expected a score"),
        (table().replace("2 nontarget", "2 maybe"), "line 3: expected target"),
        (table().replace(" b.wav 1e-1", " 1e-1"), "line 4: expected 4 fields, got 3"),
        (table().replace("116 Zoë.wav", "116"), "line 1: expected 4 fields"),
        (table(order=(0, 1, 2)), "give --trials"),
        (table(order=(0, 1, 2, 2, 3)), "more than one column could be the score"),
        (table().replace("nontarget", "target"), "no impostor trials"),
        ("probe,score\na,1.5\n", "two names and a score"),
        (
            "speaker,probe,score,label\n" + table(",") + "Total,,5.35,target\n",
            "line 6: a name is missing",
        ),
        ("a a/1 0.5\nb a/1 0.1\nA b/1 0.2\nb b/1 0.9\n", "check the names"),
        ("", "no rows"),
    ],
)
def test_what_is_unclear_is_named(text, cause, tmp_path):
    (tmp_path / "scores").write_text(text)
    with pytest.raises(CorpusError, match=cause):
        metrics(tmp_path / "scores")


def test_names_stay_text_in_a_spreadsheet_and_come_back(tmp_path):
    names = ["=1+1", "@x", 'say "hi", ok', "007", "'-a"]
    design = Design.complete(names, [f"-test/{name}/1.wav" for name in names], names)
    write_scores(Scored("", design, np.arange(25.0)), tmp_path / "s.tsv")
    for line in (tmp_path / "s.tsv").read_text().splitlines():
        assert not any(cell.lstrip('"').startswith(tuple("=+-@")) for cell in line.split("\t")[:2])
    again = read_scores(tmp_path / "s.tsv").design
    assert again.models == names
    assert (again.target == design.target).all()


CELLS = st.sampled_from(
    [
        "a",
        "b/c",
        "1",
        "0",
        "0.5",
        "-1,5",
        "inf",
        "-inf",
        "1e999",
        "target",
        "score",
        "raw",
        "",
        '"',
        "٣",
    ]
)


@settings(max_examples=300)
@given(
    st.one_of(
        st.binary(max_size=60),
        st.tuples(st.lists(st.lists(CELLS, max_size=5), max_size=6), st.sampled_from(" \t,;")).map(
            lambda t: "\n".join(map(t[1].join, t[0])).encode()
        ),
    )
)
@example(b"inf 1\n-inf 0\ninf 0")
def test_any_file_gives_a_result_or_our_error(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "any"
    path.write_bytes(data)
    with contextlib.suppress(TimbrelError):
        assert len(read_trials(path).target)
    with contextlib.suppress(TimbrelError):
        assert 0 <= next(metrics(path).to_dicts())["open_set_eer"]["value"] <= 0.5
