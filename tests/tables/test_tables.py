import io
import json

import numpy as np
import openpyxl
import pytest

from app.tables import TableOptions, load, parse
from solvers.errors import InputError
from solvers.model.priors import BetaPrior

CLEAN = "name,successes,trials\nred,3,1200\nblue,10,40\n"
EXPECTED = {"red": (4, 1198), "blue": (11, 31)}


def shapes(content, **options):
    raw = content.encode() if isinstance(content, str) else content
    instance = parse(raw, TableOptions(**options)).instance
    return {atom.name: (atom.prior.alpha, atom.prior.beta) for atom in instance.atoms}


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "TRIALS, Note, Name ,Successes\n1200, x, red ,3\n\n,,,\n40, y,blue,10\n",
        "Clicks, week 3\n\n# name,successes,trials,old\n" + CLEAN + "# the end\n",
        "# " + CLEAN,
        CLEAN + "Total,13,1240\n\nExported on Monday\n",
        CLEAN.replace("red", "TOTAL,13,1240\nred"),
        CLEAN.replace("1200", '"1,200"'),
        "name;successes;trials\nred;3;1.200\nblue;10,0;40\n",
        "name;successes;trials\nred;3;1\u202f200\nblue;10;4e1\n",
        "name,successes,trials\nred,3,1200\nname,successes,trials\nblue,10,40\n",
        "name,successes,failures\nred,3,1197\nblue,10,30\n",
        ",successes,trials\nred,3,1200\nblue,10,40\n",
        "name;α;β\nred;4,0;1.198,0\nblue;11;31\n",
        f"```csv\n{CLEAN}```\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(text):
    assert shapes(text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "field", "cause"),
    [
        ("", "file", "empty"),
        ('// note\n{\n"atoms": []\n}', "row 1", "JSON"),
        ("name,alpha,beta\n", "row 1", "No items"),
        ("item,clicks,views\nred,3,12\n", "columns", "'clicks'"),
        ("item,alpha,beta\nred,3,12\n", "row 1", "name_column"),
        ("name,alpha,beta,Beta\nred,3,12,4\n", "row 1", "2 columns"),
        ("name,alpha,beta,successes,trials\nred,1,1,3,12\n", "row 1", "both"),
        ("name;alpha;beta\nred;3;1.200\n", "row 2", "decimal"),
        ('name,alpha,beta\nred,3,"1,200"\n', "row 2", "decimal"),
        ("name;alpha;beta\nred;3,5;12\nblue;1.5;2\n", "row 3", "decimal comma"),
        ("name,alpha,beta\nred,3,5,12\n", "row 2", "4 cells"),
        ("name,alpha,beta\nred,0,12\n", "row 2", "out of range"),
        ("name,alpha,beta\nred,nan,12\n", "row 2", "not a number"),
        ("name,alpha,beta\nred,1e999,12\n", "row 2", "out of range"),
        ("alpha,beta\n#DIV/0!,12\n3,4\n", "row 2", "not a number"),
        (CLEAN + "\ngreen,5,4\n", "row 5", "only 4 trials"),
        (CLEAN + "green,1.250,2.500\n", "row 4", "not a count"),
        (CLEAN + "green,-1,4\n", "row 4", "not a count"),
        (CLEAN + "green,,4\n", "row 4", "empty"),
        (CLEAN + "green\n", "row 4", "only 1"),
        (CLEAN + "\ngreen,,\n", "row 5", "note or an item"),
        (CLEAN + "green,0,0\n", "row 4", "no trials"),
        (CLEAN + "red,1,4\n", "row 4", "row 2"),
        (CLEAN + ",1,4\n", "row 4", "no name"),
        (CLEAN + "#1,1,4\n", "row 4", "hash_rows"),
        (CLEAN + '"green,1,4\ngrey",2,4\n', "row 4", "quotation"),
        (CLEAN.encode() + "café,1,2".encode("cp1252"), "row 4", "UTF-8"),
        (b"PK\x03\x04 and no more", "file", "workbook"),
        ("alpha,beta\n" + "1,2\n" * 501, "row 502", "limit is 500"),
    ],
)
def test_an_unclear_table_gets_its_row_and_cause(text, field, cause):
    with pytest.raises(InputError, match=cause) as caught:
        shapes(text)
    assert caught.value.field == field


def test_options_settle_what_is_ambiguous():
    assert shapes("name;alpha;beta\nred;3;1.200\n", decimal="comma") == {"red": (3, 1200)}
    assert shapes("name;alpha;beta\nred;3;1.200\n", decimal="point") == {"red": (3, 1.2)}
    assert shapes(CLEAN + "#1,1,4\n", hash_rows="comments") == EXPECTED
    assert shapes(CLEAN + "#1,1,4\n", hash_rows="items") == {**EXPECTED, "#1": (2, 4)}


def test_an_item_named_total_that_sums_nothing_is_an_item():
    assert shapes(CLEAN + "Total,1,4\n") == {**EXPECTED, "Total": (2, 4)}


def test_columns_by_option():
    text = "First\tLast\tAt-Bats\tHits\nAda\tOne\t9\t4\nAda\tTwo\t9\t2\n"
    found = shapes(text, name_column="first+last", successes_column="hits", trials_column="at bats")
    assert found == {"Ada One": (5, 6), "Ada Two": (3, 8)}
    found = shapes("# deaths\ny,K\n0,7\n2,9\n", failures_column="y", trials_column="K")
    assert found == {"item_1": (8, 1), "item_2": (8, 3)}


def test_workbooks():
    rows = [["Week 3"], [], [None, "Name", "Successes", "Trials"], [None, "red", 3, 1200]]
    rows += [[None, "blue", "10", 40]]
    assert shapes(workbook(notes=[["hello"]], data=rows)) == EXPECTED
    assert shapes(workbook(data=[["name", "alpha", "beta"], [17, 1.234, 2]])) == {"17": (1.234, 2)}
    two = workbook(old=rows[:4], new=rows)
    assert shapes(two, sheet="New") == EXPECTED
    with pytest.raises(InputError, match="each hold a table"):
        shapes(two)
    with pytest.raises(InputError, match="row 6"):
        shapes(workbook(data=[*rows, [None, "green", True, 2]]))


def test_groups_edges_and_slates():
    shop = load("examples/shop.csv", TableOptions(group_column="Category")).instance
    assert shop.family.count == 10**8
    assert load("examples/three.json", TableOptions(top_k=2)).instance.actions.k == 2
    columns = {"name_column": "leg", "successes_column": "on time", "trials_column": "trips"}
    options = TableOptions(tail_column="from", head_column="to", **columns)
    routes = load("examples/routes.csv", options).instance
    assert (routes.actions.source, routes.actions.sink, routes.family.count) == ("depot", "town", 2)
    with pytest.raises(InputError, match="letter case"):
        shapes("name,alpha,beta,kind\na,1,1,Hat\nb,1,1,hat\n", group_column="kind")


def test_options_that_cannot_apply_are_refused():
    instance = json.dumps(load("examples/three.json").instance.model_dump())
    for content, options in [
        (instance, {"prior": "fit"}),
        ("name,alpha,beta\nred,3,12\n", {"prior": "fit"}),
        (CLEAN, {"top_k": 3}),
        (CLEAN, {"top_k": 1, "group_column": "name"}),
        (CLEAN, {"alpha_column": "successes", "trials_column": "trials"}),
    ]:
        with pytest.raises(InputError):
            shapes(content, **options)


def test_a_given_prior_is_stated_and_covers_new_items():
    prior = BetaPrior(kind="beta", alpha=2, beta=600)
    found = shapes(CLEAN + "new,0,0\nnewer,,\n", prior=prior)
    assert found == {"red": (5, 1797), "blue": (12, 630), "new": (2, 600), "newer": (2, 600)}
    assert "Beta(2, 600)" in parse(CLEAN.encode(), TableOptions(prior=prior)).note
    assert "Beta(1, 1)" in parse(CLEAN.encode()).note


def test_a_fit_recovers_the_prior_that_made_the_table():
    rng = np.random.default_rng(0)
    clicks = rng.binomial(20_000, rng.beta(6, 2000, size=499))
    text = "name,successes,trials\nnew,0,0\n" + "".join(
        f"i{i},{count},20000\n" for i, count in enumerate(clicks)
    )
    assert shapes(text, prior="fit")["new"] == pytest.approx((6, 2000), rel=0.15)


def test_a_fit_to_identical_items_stays_finite():
    alpha, beta = shapes("successes,trials\n0,0\n" + "30,10000\n" * 20, prior="fit")["item_1"]
    assert alpha / (alpha + beta) == pytest.approx(0.003, rel=0.01)
    assert alpha + beta < 1e6


def test_a_table_without_a_success_cannot_be_fitted():
    with pytest.raises(InputError, match="a success and a failure"):
        shapes("successes,trials\n0,10\n0,20\n", prior="fit")
