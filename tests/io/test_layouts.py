"""Text files with comments, prose, aligned columns, row names and headers of several rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bellmix.core.errors import InputError
from bellmix.io import ReadOptions, choose_columns, read_table

XY = {"x": [1.5, 13.25, 7.75], "y": [20, 7, 300]}
UNNAMED = {"column_1": XY["x"], "column_2": XY["y"]}
ALIGNED = "  1.50   20\n 13.25    7\n  7.75  300\n"
COMMAS = "1.5,20\n13.25,7\n7.75,300\n"
PROSE = 'Sizes\n\n"Wet" weights, taken in 1990; see page 3.\n' + "More, and more, and more.\n" * 150

LAYOUTS = {
    "aligned": ("     x    y\n" + ALIGNED, XY),
    "aligned without names": (ALIGNED, UNNAMED),
    "a label after a tab": (ALIGNED.replace("\n", '\t"car no 1"\n'), UNNAMED),
    "spaces and tabs": ("x y\n1.5 \t20\n13.25\t\t7\n7.75 300\n", XY),
    "spaces and decimal commas": ("x y\n1,5 20\n13,25 7\n7,75 300\n", XY),
    "a rule under the names": ("     x    y\n------ ----\n" + ALIGNED + "-----------\n", XY),
    "a word before the names": ("Data: x    y\n" + ALIGNED, XY),
    "names as a comment": ("# made by hand\n# x y\n#\n" + ALIGNED, XY),
    "names as a comment, commas": ("# a, b, c\n#x,y\n" + COMMAS, XY),
    "names and units as comments": ("% x y\n% (mm) (g)\n" + ALIGNED, XY),
    "a comment that is no header": ("# edge 0.41\n" + ALIGNED, UNNAMED),
    "plot directives": ('@ view 0.1, 0.2, 0.7\n@ title "a\n@ legend on\n' + ALIGNED, UNNAMED),
    "comments between rows": ("x,y\n# mm,g\n1.5,20\n#2.5,9\n13.25,7\n% it's \"so\n7.75,300\n", XY),
    "remarks and dividers": ("x y\n1.5 20  # wet, 2 days\n&\n13.25 7\n\n7.75 300\n", XY),
    "prose": (PROSE + "\n     x    y\n" + ALIGNED, XY),
    "prose, commas": (PROSE + "\nx,y\n" + COMMAS, XY),
    "a quotation above": ('"Sizes" of things\nx,y\n' + COMMAS, XY),
    "row names": ("x\ty\na\t1.5\t20\nb\t13.25\t7\nc\t7.75\t300\n", XY),
    "row names from R": ('"x" "y"\n"a \\"1\\"" 1.5 20\n"b" 13.25 7\n"c" 7.75 300\n', XY),
    "row numbers": ("x,y\n4,1.5,20\n9,13.25,7\n11,7.75,300\n", XY),
    "units in brackets": ("x,y\n(mm),[g]\n" + COMMAS, XY),
    "formats": ("x,y\n8n,8n\n" + COMMAS, XY),
    "types and roles": (
        "x\ty\tkind\nc\tc\td\n\t\tclass\n" + COMMAS.replace(",", "\t").replace("\n", "\twet\n"),
        XY,
    ),
    "keywords around the table": (
        "WIDTH\t4\nBEGIN\nx\ty\ta\tb\tc\n"
        + COMMAS.replace(",", "\t").replace("\n", "\twet\tred\told\n")
        + "END\n",
        XY,
    ),
    "a keyword above": ("BEGIN\n" + COMMAS.replace("\n", ",wet\n"), UNNAMED),
    "times of day": ("1.5 9:30\n13.25 10:15\n7.75 11:00\n", {"column_1": XY["x"]}),
    "a size above": ("3\n" + COMMAS.replace(",", " ").replace("\n", " wet\n"), UNNAMED),
    "more numbers in the prose": (
        "".join(f"Step {n} took{' long' * (n % 4)}\n\n" for n in range(12)) + "x y\n" + ALIGNED,
        XY,
    ),
    "names between bars": ("|   x |  y |\n" + ALIGNED, XY),
    "text with spaces": (
        "land             x    y\nNew Zealand   1.50   20\nPeru         13.25    7\n"
        "Isle of Man   7.75  300\n",
        XY,
    ),
    "an empty cell": (
        "     x    y\n  1.50   20\n          7\n  7.75  300\n",
        XY | {"x": [1.5, None, 7.75]},
    ),
    "names with spaces": ("bill length  body mass\n" + ALIGNED, None),
    "rows that start with a mark": ("who,x,y\n@ada,1.5,20\n#2,13.25,7\n% wet,7.75,300\n", XY),
    "a marked row of two lines": ('who,note,x,y\n#1,"a\nb",1.5,20\nb,,13.25,7\nc,,7.75,300\n', XY),
    "numbers within text": (
        "x (mm)\ty\tsteps\n1.5\t20\t4 5 6\n13.25\t7\t4 5 6\n7.75\t300\t1 2 3\n",
        {"x (mm)": XY["x"], "y": XY["y"]},
    ),
    "a dated title": ("Taken on 3 May in 2021\n\nx\n153\n162\n127\n", {"x": [153, 162, 127]}),
    "a name that starts with a mark": ("% wet,y\n" + COMMAS, {"% wet": XY["x"], "y": XY["y"]}),
    "errors of a spreadsheet": (
        "x,y\n#N/A,20\n13.25,#NULL!\n7.75,300\n",
        {"x": [None, 13.25, 7.75], "y": [20, None, 300]},
    ),
    "arff": (
        "% sizes\n@relation r\n@attribute 'x' real\n@ATTRIBUTE kind {0,1}\n@attribute note string\n"
        "@attribute y integer\n@data\n1.5, 0,'a, \\'b\\'',20\n% gap\n13.25,1,?,7\n7.75,1,c d,300\n",
        XY,
    ),
}


@pytest.mark.parametrize(("content", "expected"), LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_layouts(columns_of, content, expected, line_end):
    expected = expected or {"bill length": XY["x"], "body mass": XY["y"]}
    assert columns_of(content.replace("\n", line_end), "data.txt") == expected


@pytest.mark.parametrize(
    ("above", "line"),
    [
        ('"LOG","Plot","111","Table"\n"x","y"\n"mm","g"\n"Avg","Avg"\n', 2),
        ('x,y\nHow long?,How heavy?\n"{""id"":1}","{""id"":2}"\n', 1),
        ("Source,Site,City\nLab,77,Oslo\nx,y,\n", 3),
    ],
)
def test_the_advice_on_a_header_of_several_rows_works(columns_of, above, line):
    with pytest.raises(InputError, match=f"unclear whether.*line {line} .*--header-row"):
        columns_of(above + COMMAS)
    assert columns_of(above + COMMAS, header_row=line) == XY


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x y z\n1.5 2 3\n14.5 6\n7.25 80 9\n", "Line 3 has 2 cells"),
        ("x y z\n1.5 2 3\n14.5 6 1\n7.25 80\n", "Line 4 has 2 cells"),
        ("n x\na 1.5\nbbb 22.5\nsee the notes\ncc 3.5\n", "Line 4 has 3 cells"),
        ("name,x\nAda,1,5\nBob,2,7\n", "unclear whether line 1"),
        ("x,y\n1.5,2\n#DIV/0!,3\n2.5,9\n", "line 3: '#DIV/0!'"),
        ("@attribute a real\n@attribute b real\n@data\n{1 3}\n", "Line 4 .* sparse"),
        ("@attribute a real\n@attribute b real\n@data\n1\n", "Line 4 has 1 values"),
        ("n,x,y\na,1.5,2\nb 2.5 7\nc,3.5,1\nd,0.5,9\ne,4.5,3\n", "'b 2.5 7' has spaces"),
        ("city\nNew York\nArea 51\nRoute 66\n", "No column holds measurements: 'city'"),
        ("1.5 2 3\n" * 9 + "\n" + "14.5 60\n" * 12, "line 1 have another number.*line 11"),
        ("+1 1:0.5 3:1\n-1 2:-1 3:0.25\n", "sparse form"),
        ("# nothing here\n# at all\n", "no rows"),
    ],
)
def test_rows_are_never_shifted_or_dropped_to_fit(columns_of, content, message):
    with pytest.raises(InputError, match=message):
        columns_of(content, "data.txt")


@pytest.mark.parametrize(
    "header", ["nm,380,385,390,395,400,405", "3,17,18,40,component,probability,log_density"]
)
def test_words_show_that_a_row_of_numbers_is_the_header(table_of, header):
    table = table_of(header + "\n" + "4.5,1,9,2,8,3,7\n0.5,6,2,7,1,9,4\n" * 3)
    assert (table.names, table.n_rows) == (tuple(header.split(",")), 6)


def test_comments_are_reported_and_lines_keep_their_numbers(table_of):
    table = table_of("# one\nx y\n1.5 2\n# two\n3.5 7\n", "data.txt")
    assert table.notes == ("Skipped 2 comments, from '# one'.",)
    assert table.place(1) == "line 5"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("n,x\n,\n1,1.5\n2,2.5\n\n,\n3,9.5\n,\n", [None, 1.5, 2.5, None, 9.5, None]),
        ("n,x\n1,1.5\n,\n2,2.5\n3,9.5\n,\nTotal,13.5\n", [1.5, None, 2.5, 9.5]),
        ('x\n1.5\n\n""\n# a note\n2.5\n""\n\n\n', [1.5, None, None, 2.5, None]),
        ("x\r\r\n1.5\r\r\n2.5\r\r\n", [1.5, 2.5]),
    ],
)
def test_empty_rows_keep_their_place(columns_of, content, expected):
    assert columns_of(content) == {"x": expected}


@pytest.mark.parametrize(
    ("content", "left_out"),
    [
        ("row.names,x\n1,1.5\n2,2.5\n9,0.5\n", "row.names"),
        ("phone,x\n+4915112345678,1.5\n+4915187654321,2.5\n", "phone"),
        ("Sample Number,mass number\n13,14\n30,12\n9,16\n", "Sample Number"),
        ("CASEID,lipid\n13,150\n30,201\n9,170\n", "CASEID"),
        ("id,x\n13.0,1.5\n,2.5\n9.0,0.5\n", "id"),
        ("area_code,x\n301,1.5\n212,2.5\n301,0.5\n", "area_code"),
        ("AreaKey,key\n13001,4\n13003,11\n13005,2\n", "AreaKey"),
        ("p,x\n" + "".join(f"{n + 500 * (n > 20)},1.5\n" for n in range(40)), "p"),
        ("age,x\n" + "".join(f"{n - (n > 20)},1.5\n" for n in range(40)), None),
        ("nm,x\n" + "".join(f"{5 * n},1.5\n" for n in range(40)), None),
        ("842302,1.5\n8510426,2.5\n91550,0.5\n", "column_1"),
        ("842302 551234\n851042 620011\n915500 130987\n", None),
    ],
)
def test_identifiers(table_of, content, left_out):
    assert list(choose_columns(table_of(content, "a.data")).left_out) == [left_out] * bool(left_out)


@pytest.mark.parametrize("delimiter", ",\t;")
@pytest.mark.parametrize("others", [("1,2", "2,3"), ("120,80", "1,2,3"), ("192.168.100.200",) * 2])
def test_a_neighbour_never_makes_a_number_a_thousand_times_too_large(table_of, delimiter, others):
    rows = [("x", "other"), ("1.712", f'"{others[0]}"'), ("1.655", f'"{others[1]}"')]
    table = table_of("".join(delimiter.join(row) + "\n" for row in rows))
    if delimiter == ";":
        with pytest.raises(InputError, match="--decimal"):
            table.numbers(["x"])
    else:
        assert table.numbers(["x"]).tolist() == [[1.712], [1.655]]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("°C", "cp1252"), ("µg €", "cp1252"), ("δ13C", "utf-8"), ("키", "utf-8"), ("Größe", "utf-16")],
)
def test_names_keep_their_letters(table_of, name, encoding):
    table = table_of(f"{name},y\n{COMMAS}".encode(encoding))
    assert table.names == (name, "y")
    assert any("windows-1252" in note for note in table.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16-le", "utf-32"])
def test_other_encodings_are_given(table_of, encoding):
    assert table_of(f"масса,y\n{COMMAS}".encode(encoding), encoding=encoding).names[0] == "масса"


def test_words_for_nothing_can_be_classes(table_of):
    table = table_of("x,k\n" + "".join(f"1.5,{k}\n" for k in ("None", "-", "+", "Na", "NA", "")))
    assert table.categories("k") == ("+", "-", "Na", "None")


@given(
    seed=st.integers(0, 999),
    n_columns=st.integers(2, 5),
    separator=st.sampled_from([",", ";", "\t", "|", " ", "    ", "aligned"]),
    above=st.lists(
        st.sampled_from(
            ["# a, b; c d", "% 1 2 3", '@ "x', "", "Taken at dawn, on the old pier here"]
        )
    ),
    has_text=st.booleans(),
)
def test_any_separator_below_any_preamble(tmp_path, seed, n_columns, separator, above, has_text):
    values = np.random.default_rng(seed).normal(0, 50, (12, n_columns)).round(2)
    frame = pd.DataFrame(values, columns=list("abcde"[:n_columns]))
    saved = frame.assign(kind=["wet", "dry"] * 6) if has_text else frame
    if separator == "aligned":
        body = saved.to_string(index=False)
    else:
        body = saved.to_csv(index=False).replace(",", separator)
    (tmp_path / "data").write_text("".join(line + "\n" for line in above) + "\n" + body)
    table = read_table(tmp_path / "data", ReadOptions())
    assert choose_columns(table).names == tuple(frame)
    np.testing.assert_array_equal(table.numbers(list(frame)), values)


def test_a_line_with_the_tables_size_is_not_taken_for_a_row(table_of):
    text = "12 2\n" + "".join(f"{n / 7:.3f} {n / 3:.3f}\n" for n in range(1, 13))
    with pytest.raises(InputError, match="--header-row"):
        table_of(text)
    assert table_of(text, header_row=1).n_rows == 12
    assert table_of(text.replace("12 2", "11 2")).n_rows == 13
