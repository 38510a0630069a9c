"""Delimited text, as people save it."""

import csv
import io
import random

import pytest
from files.expected import loss, refusal
from oracle import nats

from logloss import evaluate_table

CLEAN = "label,prob\n1,0.9\n0,0.2\n1,0.6\n"
SAME_DATA = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN.replace("\n", "\r\n").strip(),
    "byte order mark and quotes": '\ufeff"label","prob"\n"1","0.9"\n"0","0.2"\n"1","0.6"\n',
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": "label,prob\r\n1,0.9\n0,0.2\r1,0.6\n",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "padding": 'label , prob\n 1 , 0.9\n0, "0.2"\n1,\xa00.6 \n',
    "decimal commas": "label;prob\n1;0,9\n0;,2\n1;6,0E-1\n",
    "quoted decimal commas": 'label,prob\n1,"0,9"\n0,"0,2"\n1,"0,6"\n',
    "a comma in a name": "label;p, calibrated\n1;0,9\n0;0,2\n1;0,6\n",
    "percent signs": 'label,prob\n1,90%\n0,20 %\n1,"60,0%"\n',
    "floats for labels": "label,prob\n1.0,0.9\n0.0,0.2\n1,0.6\n",
    "words for labels": "label,prob\nYes,0.9\nno ,0.2\nTRUE,0.6\n",
    "minus one": "label,prob\n+1,0.9\n-1,0.2\n1,0.6\n",
    "title": "Churn model\n\n" + CLEAN,
    "padded title": "Churn model,\n,\n" + CLEAN,
    "title with commas": "Churn model, v2, final\nRun on May 5, 2024\n" + CLEAN,
    "title as wide as the table": "Churn model, final\n\n" + CLEAN,
    "title with a stray quote": '"Best" model so far\n' + CLEAN,
    "comments": "# made by train.py\n# seed: 3\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": "\n\nlabel,prob\n1,0.9\n\n,\n0,0.2\n  \n1,0.6\n , \n,\n\x1a",
    "separators at the ends": "label,prob\n1,0.9,\n0,0.2,\n1,0.6,\n",
    "empty columns": ",label,prob,,\n,1,0.9,,\n,0,0.2,,\n,1,0.6,,\n",
    "pandas index": ",label,prob\n0,1,0.9\n1,0,0.2\n2,1,0.6\n",
    "R write.csv": '"","label","prob"\n"1",TRUE,0.9\n"2",FALSE,0.2\n"3",TRUE,0.6\n',
    "R write.table": '"label" "prob"\n"1" 1 0.9\n"2" 0 0.2\n"3" 1 0.6\n',
    "quoted line breaks": 'label,prob,"a\nnote"\r\n1,0.9,"x,\ny"\r\n0,0.2,"""z"""\r\n1,0.6,\r\n',
    "Spark's quotes": 'label,prob,note\n1,0.9,"a \\"b\\", c"\n0,0.2,d\n1,0.6,e\n',
    "inch marks": 'label,prob,size 5"\n1,0.9,5" nail\n0,0.2,x\n1,0.6,6" nail\n',
    "a row that starts with a hash": "tag,label,prob\na,1,0.9\n#b,0,0.2\nc,1,0.6\n",
    "total as an ordinary value": "bet,label,prob\ntotal,1,0.9\nspread,0,0.2\ntotal,1,0.6\n",
    "lists": 'label,prob\n1,"[0.1, 0.9]"\n0,[0.8 0.2]\n1,"(0.4,0.6)"\n',
}


@pytest.mark.parametrize("name", SAME_DATA)
def test_every_spelling_gives_the_same_result(name, save):
    summary = evaluate_table(save(SAME_DATA[name]))
    assert (summary.rows, summary.log_loss) == (3, nats(0.9, 0.8, 0.6))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("label,prob\n", "no rows"),
        ("label,prob\n,\n", "no rows"),
        ("1,0.9\n0,0.2\n", "line 1: This row holds numbers, and no header"),
        ("label,prob\n1,0.9\n\n0,NA\n", "line 4: 'prob' is missing ('NA')"),
        ("label,prob\n#N/A,0.9\n0,0.2\n", "line 2: 'label' is missing"),
        ("label,prob\nyes,0.9\n,0.2\n", "line 3: 'label' is missing"),
        ('label,prob,note\n1,0.9,"a\nb"\n0,#DIV/0!,c\n', "line 4: 'prob' holds '#DIV/0!'"),
        ("Title\n\nlabel,prob\n1,0.9\n0,0.2\n1,1.6\n", "line 6"),
        ("label,prob\n1,0.9\n0\n1,0.6\n", "line 3: '0' has 1 cell"),
        ("label,prob\n1,0.9\n0,0.2,3\n1,0.6,4\n1,0.6,4\n", "line 3: '0,0.2,3' has 3 cells"),
        ('label,prob,note\n1,0.9,"open\n0,0.2,x\n', "line 2: A quote is never closed"),
        ("label,prob\n1,90\n0,20\n", "percent"),
        ("label,prob,prob\n1,0.9,0.8\n", "2 columns are called 'prob'"),
        ("label,prob\n,0.9\n", "line 2: 'label' is missing"),
    ],
)
def test_refusals_name_the_file_the_place_and_the_cause(text, words, save):
    message = refusal(save(text))
    assert "p.csv" in message
    assert words in message


def test_a_title_is_reported(save):
    (note,) = evaluate_table(save("Churn model\n" + CLEAN)).notes
    assert note.code == "title"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "gb18030"])
def test_other_encodings_are_named_not_guessed(encoding, save):
    path = save("label,p_café,p_thé\nthé,0.1,0.9\ncafé,0.8,0.2\n".encode(encoding))
    assert loss(path, encoding=encoding) == nats(0.9, 0.8)
    assert "encoding=" in refusal(path)
    assert "no text encoding" in refusal(path, encoding="klingon")


@pytest.mark.parametrize("weight", ["1234.5", '"1,234.5"', '"1.234,5"', "1 234.5", "1'234.5"])
def test_thousands_with_one_reading(weight, save):
    path = save(f"label,prob,w\n1,0.9,{weight}\n0,0.2,1\n")
    assert loss(path, weight="w") == nats(0.9, 0.8, weights=[1234.5, 1])


@pytest.mark.parametrize("text", ['label,prob,w\n1,0.9,"1,234"\n', "label;prob;w\n1;0,9;1.234\n"])
def test_thousands_with_two_readings(text, save):
    assert "thousands" in refusal(save(text), weight="w")


def test_missing_values_are_dropped_only_on_request_and_counted(save):
    path = save("label,prob\n1,0.9\nNA,0.5\n0,\n1,-999\n1,pending\n0,0.2\n")
    assert "'pending'" in refusal(path, drop_missing=True)
    summary = evaluate_table(path, drop_missing=True, na=["-999", "Pending"])
    assert (summary.rows, summary.dropped, summary.log_loss) == (2, 4, nats(0.9, 0.8))
    assert "no rows left" in refusal(path, drop_missing=True, na=["-999", "pending", "0.9", "0.2"], proba="prob")


def test_words_for_missing_can_be_classes_and_groups(save):
    path = save("label,p_none,p_na,region\nNone,0.9,0.1,NA\nNA,0.2,0.8,EU\nNone,0.6,0.4,\n")
    summary = evaluate_table(path, by="region")
    assert summary.log_loss == nats(0.9, 0.8, 0.6)
    assert set(summary.groups) == {"NA", "EU", None}


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    ("late", "probabilities"),
    [
        ("1,90%", [0.9]),
        ('"1","0.9"', [0.9]),
        ("yes,0.9", [0.9]),
        (",", []),
        ("0.5,0.5", [0.5]),
        ("1,0.9\r", [0.9]),
        (" ", []),
    ],
)
def test_a_late_oddity_is_read_like_an_early_one(late, probabilities, save):
    summary = evaluate_table(save("label,prob\n" + "1,0.7\n0,0.4\n" * 2500 + late + "\n1,0.6" * 5000))
    assert summary.rows == 10_000 + len(probabilities)
    assert summary.log_loss == nats(*[0.7, 0.6] * 2500, *probabilities, *[0.6] * 5000)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("late", ["1,oops", "1,", "1,1.5", "7,0.5", "1", "label,prob", "1,0.5\0", '1,"0.5"3'])
def test_a_late_fault_is_placed(late, save):
    assert "line 7502:" in refusal(save("label,prob\n" + "1,0.7\n0,0.4\n\n" * 2500 + late + "\n1,0.6\n"))


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("early", ["1,oops", "1,1.5"])
def test_an_early_fault_stops_the_reading(early, save, monkeypatch):
    monkeypatch.setattr("logloss.sources.tables.read_ahead.READ_AHEAD", 1)
    assert "line 2:" in refusal(save(f"label,prob\n{early}\n" + "1,0.7\n0,0.4\n" * 50_000))


def test_limits(save):
    assert "limit of 2,000,000" in refusal(save("label,prob,note\n1,0.9," + "x" * 2_000_001))
    assert "limit is 10,000" in refusal(save(",".join(f"c{n}" for n in range(10_001)) + "\n" + "0," * 10_000 + "0"))
    assert loss(save("label,prob,note\n1,0.9," + "x" * 1_000_000)) == nats(0.9)


@pytest.mark.parametrize("seed", range(40))
def test_whatever_the_csv_module_writes_is_read_back(seed, save):
    draw = random.Random(seed)
    words = ["", "a", "b c", "x,y", "x;y", 'say "hi"', "two\nlines", "#", "é", "3", "0.5", "a\tb", "'", "|"]
    rows = [
        [draw.choice(words), draw.randint(0, 1), draw.random(), draw.choice(words)] for _ in range(draw.randint(1, 9))
    ]
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=draw.choice(",;\t|"),
        lineterminator=draw.choice(["\n", "\r\n"]),
        quoting=draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    )
    writer.writerows([*draw.choice([[], [["A title"], []]]), ["tag", "label", "prob", draw.choice(words[1:9])], *rows])
    assert loss(save(text.getvalue()), proba="prob") == nats(*(p if y else 1 - p for _, y, p, _ in rows))


@pytest.mark.parametrize("start", [1, 3000])
def test_stray_quotes_in_tab_separated_text_swallow_no_rows(start, save):
    texts = ["fine film"] * start + ['"Best film ever', '"Hello" he said', 'my TV is 55"', '"say ""hi"""']
    summary = evaluate_table(save("text\tlabel\tprob\n" + "".join(f"{text}\t1\t0.9\n" for text in texts)), by="text")
    assert set(summary.groups) == {*texts[:-1], 'say "hi"'}


def test_tab_separated_text_may_still_span_lines(save):
    assert loss(save('text\tlabel\tprob\n"two\nlines"\t1\t0.9\nno, one\t0\t0.2\n')) == nats(0.9, 0.8)


@pytest.mark.parametrize(
    "text",
    [
        'text|fold|label|prob|note\na b|0|1|0.9|a\n"Foo | Bar"|1|0|0.2|\n',
        '"text" | "label" | "prob"\n"a b" | "yes" | "0.9"\n"c d" | "no" | "0.2"\n',
        "text\tlabel\tprob\n" + "word\t1\t0.9\nword\t0\t0.2\n" * 200 + '"\t1\t0.9\nw\t0\t0.2\nw\t1\t0.9\n"\t0\t0.2\n\n',
    ],
    ids=["a quoted bar", "padded", "late quotes as tokens"],
)
def test_quotes_between_tabs_and_bars(text, save):
    assert loss(save(text)) == nats(0.9, 0.8)


LONG = "id,label,prob\n" + "a,1,0.7\nb,0,0.4\n" * 2500


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("summary", ["Media,,0.55", ",Promedio,0.55", "Yhteensä,2500,0.55", ",,0.55"])
@pytest.mark.parametrize("after", [0, 3000])
def test_a_summary_row_is_refused_in_any_language(summary, after, save):
    assert "line 5002:" in refusal(save(LONG + summary + "\nb,0,0.4" * after))


def test_a_condition_leaves_a_summary_row_out(save):
    assert loss(save(LONG + "Total,2500,2750\n"), where="id != 'Total'") == nats(0.7, 0.6)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("row", ["{y},{p},{text}", "{text},{y},{p}", "{y},{text},{p},"])
@pytest.mark.parametrize(("opens", "closes"), [(0, 1), (3, 2900), (1500, 1502), (2998, 2999)])
def test_quotes_that_swallow_rows(separator, row, opens, closes, save):
    texts = {opens: '"so it began', closes: 'a pipe of 5"'}
    lines = [row.format(y="label", p="prob", text="text")]
    lines += [row.format(y=n % 2, p=0.25 + n % 2 / 2, text=texts.get(n, "plain")) for n in range(3000)]
    path = save("\n".join(lines).replace(",", separator))
    if separator in "\t|":  # Such files are often written with no quoting.
        summary = evaluate_table(path, truth="label")
        assert (summary.rows, summary.log_loss) == (3000, nats(0.75))
    else:
        assert f"line {opens + 2}: " in (message := refusal(path))
        assert "uote" in message


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_that_spans_lines_and_blocks(end, save):
    texts = ["Well, yes,\nand, no, too", "The answer:\n2, 3, 4", 'say "a"\n\n"b"', "long\n" * 1000, "", '5" nail']
    text = io.StringIO()
    csv.writer(text, lineterminator=end, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [["y", "p", "text"], *([1, 0.9, t] for t in texts * 20)]
    )
    summary = evaluate_table(save(text.getvalue().replace('"5"" nail"', '5" nail', 10)), by="text")
    assert {key: group.rows for key, group in summary.groups.items()} == {t.strip() or None: 20 for t in texts}


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(("last", "weight"), [("55%;2,5", 4253), ("55%;2.5", 4.253), ("55%;2", None)])
def test_the_decimal_mark_may_show_only_at_the_end(last, weight, save):
    path = save("label;prob;w\n1;90%;4.253\n" + "0;20%;1\n" * 5000 + f"1;{last}\n")
    if weight == 4.253:
        assert loss(path, weight="w") == nats(0.9, 0.8, 0.55, weights=[weight, 5000, 2.5])
    else:
        assert "line 2: 'w' holds '4.253'" in refusal(path, weight="w")


@pytest.mark.parametrize("text", ["1_0", "+-1", "0x1", "1e", "1.2.3", "\u0661", "1,234,567"])
def test_what_is_no_number(text, save):
    assert "line 3" in refusal(save(f"label;prob;w\n1;0.9;1\n0;0.2;{text}\n"), weight="w")


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("before", [0, 5000])
def test_bytes_that_are_no_text_matter_only_where_they_are_used(before, save):
    path = save(b"label,prob,site\n" + b"1,0.9,a\n" * before + b"1,0.9,caf\xe9\n")
    assert loss(path) == nats(0.9)
    assert "encoding=" in refusal(path, by="site")
    assert "café" in evaluate_table(path, by="site", encoding="cp1252").groups
