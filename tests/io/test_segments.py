"""Large files, played by small ones that are cut into tiny segments."""

import gzip
import io
import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bellmix.core.errors import InputError
from bellmix.io import ReadOptions, choose_columns, read_table, write_rows

VALUES = np.random.default_rng(0).normal(size=(50, 2))
VALUES[17, 1] = np.nan
LINES = [f"{x!r},{y!r}\n" for x, y in VALUES.tolist()]
TEXT = "x,y\n" + "".join(LINES)


@pytest.fixture(autouse=True)
def tiny_segments(monkeypatch):
    monkeypatch.setattr("bellmix.io.raw.CHUNK_CELLS", 32)
    monkeypatch.setattr("bellmix.io.decoding.BLOCK_BYTES", 500)
    monkeypatch.setattr("bellmix.io.delimited.OPENING_LINES", 20)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO(), row_group_size=21)
    return buffer.getvalue()


FORMATS = {
    "csv": TEXT,
    "gzip": gzip.compress(TEXT.encode()),
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "laid out": "Title\n" + ",\n" * 9 + "x,y\n" + "\n".join(LINES) + "Total,3\n" + ",\n" * 600,
    "aligned": "# by hand\n" + TEXT.replace(",", "   "),
    "parquet": parquet(file_row_number=VALUES[:, 0], c0=VALUES[:, 1]),
    "npy": npy(VALUES),
    "npy by column": npy(np.asfortranarray(VALUES, ">f8")),
    "npy with fields": npy(np.rec.fromarrays(VALUES.T)),
}


@pytest.mark.parametrize("content", FORMATS.values(), ids=FORMATS)
def test_chunks_are_the_rows_in_order_on_every_sweep(table_of, content):
    table = table_of(content, "data")
    for _ in range(2):
        chunks = list(table.chunks(table.names[::-1]))
        assert [len(chunk) for chunk in chunks] == [16, 16, 16, 2]
        np.testing.assert_array_equal(np.vstack(chunks), VALUES[:, ::-1])
        chunks[0][:] = 0
    np.testing.assert_array_equal(table.numbers(table.names[1:]), VALUES[:, 1:])


def test_a_quoted_cell_may_run_across_segments(table_of, tmp_path):
    notes = ['"a\n\n""b"",' + "c\n" * 20 * n + '"' for n in range(20)]
    text = "x,note\n" + "".join(f"{n}.5,{note}\n" for n, note in enumerate(notes))
    table = table_of(text)
    assert table.numbers(["x"])[:, 0].tolist() == [n + 0.5 for n in range(20)]
    line = text[: text.index("19.5")].count("\n") + 1
    assert table.place(19) == f"line {line}"
    write_rows(tmp_path / "out.csv", table, {})
    assert (tmp_path / "out.csv").read_text() == text


def test_an_accent_far_down_sets_the_encoding(table_of):
    text = "x,name\n" + "1.5,Gentoo\n" * 100 + "2.5,Adélie\n" * 20
    assert table_of(text.encode("cp1252")).categories("name") == ("Adélie", "Gentoo")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT + "\n1,oops\n" + "".join(LINES), "'y', line 53: 'oops'"),
        (TEXT + "1e999,1\n" + "".join(LINES), "'x' is infinite on line 52"),
        (TEXT + "".join([*LINES * 2, "1,2,3\n", *LINES]), "Line: 152"),
        (TEXT + "".join([*LINES * 2, '1,"2\n', *LINES]), "quotes on line 152"),
        (TEXT + "".join([*LINES * 2, '1",",\n', *LINES]), "[Qq]uote"),
        (npy(np.r_[np.ones(99), 99]), "row 100 are the totals"),
        (("x,é\n" + "".join(LINES * 9)).encode() + b"\xe9,1\n", "not all utf-8.*--encoding"),
    ],
    ids=range(7),
)
def test_trouble_in_a_later_segment_is_named(table_of, content, message):
    with pytest.raises(InputError, match=message):
        table = table_of(content)
        list(table.chunks(table.names))


def test_a_row_counter_is_told_from_a_near_miss(table_of):
    order = np.random.default_rng(0).permutation(100)
    near = np.r_[np.arange(96), 97, 97, 97, 99]  # with the same ends and the same sum
    table = table_of(parquet(order=order - 7, near=near))
    assert choose_columns(table).left_out == {"order": "row counter"}


def test_text_labels(table_of):
    labels = [" it's ", "NA", "b", "-999.0", "2", "B"] * 20
    table = table_of("x,k\n" + "".join(f"1.5,{k}\n" for k in labels), missing=["-999", "1"])
    assert table.categories("k") == ("2", "B", "b", "it's")
    codes = table.numbers(["k", "x"], {"k": ("it's", "b", "2", "absent")})
    np.testing.assert_array_equal(codes[:, 0], [0, np.nan, 1, np.nan, 2, np.nan] * 20)
    assert np.isnan(table.numbers(["k"], {"k": ()})).all()


@pytest.mark.parametrize("save", [npy, lambda values: parquet(column_1=values)])
def test_typed_labels(table_of, save):
    table = table_of(save(np.tile([2, np.nan, 0.5, -1, -0.0], 10)), "data")
    categories = table.categories("column_1")
    assert categories == ("-1", "0", "0.5", "2")
    codes = table.numbers(["column_1"], {"column_1": categories})
    np.testing.assert_array_equal(codes[:, 0], [3, np.nan, 2, 0, 1] * 10)


def test_too_many_labels(table_of, monkeypatch):
    monkeypatch.setattr("bellmix.io.raw.CHUNK_CELLS", 3000)
    assert len(table_of(npy(np.arange(4096)), "a").categories("column_1")) == 4096
    with pytest.raises(InputError, match="more than 4,096"):
        table_of(npy(np.arange(4097)), "b").categories("column_1")


def test_many_parquet_files(tmp_path):
    paths = (tmp_path / "a.parquet", tmp_path / "b[1].parquet", tmp_path / "c.parquet")
    for path, values in zip(paths, np.split(VALUES[:, 0], [40, 40]), strict=True):
        path.write_bytes(parquet(x=values))
    (tmp_path / "_SUCCESS").touch()
    for source in (tmp_path, tmp_path / "*.parquet"):
        table = read_table(source)
        assert table.paths == paths
        np.testing.assert_array_equal(table.numbers(["x"]), VALUES[:, :1])
        assert table.place(41) == f"row 2 of {paths[2]}"
    with pytest.raises(InputError, match="no Parquet files"):
        read_table(tmp_path / "z*")
    paths[1].write_bytes(parquet(y=[1.5]))
    assert read_table(paths[1]).paths == paths[1:2]
    with pytest.raises(InputError, match=r"same columns.*'y' \(DOUBLE\) where .*'x'"):
        read_table(tmp_path)
    paths[1].write_text("x\n1.5\n")
    with pytest.raises(InputError, match=r"b\[1\]\.parquet is not a Parquet file"):
        read_table(tmp_path)


@pytest.mark.parametrize("name", ["out.csv.gz", "out.parquet", "out.xlsx"])
@pytest.mark.parametrize("alone", [False, True])
def test_writing_while_sweeping(table_of, tmp_path, name, alone):
    table = table_of(FORMATS["laid out"])
    runs = (run for chunk in table.chunks(["y", "x"]) for run in np.split(chunk, [0, 3]))
    added = ({"b": run[:, 0], "a": run[:, 1], "k": (run[:, 1] > 0) * 1} for run in runs)
    write_rows(tmp_path / name, None if alone else table, added, fitted=table.names)
    written = read_table(tmp_path / name)
    expected = np.c_[VALUES, VALUES[:, ::-1], VALUES[:, 0] > 0][:, 2 * alone :]
    np.testing.assert_allclose(written.numbers(written.names), expected, rtol=1e-15)


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([np.ones(30), np.ones(19)], "fewer rows"),
        ([np.ones(50), np.ones(1)], "more rows"),
        ([np.ones(30, int), np.ones(20)], "same types"),
    ],
)
def test_runs_that_do_not_fit_write_nothing(table_of, tmp_path, runs, message):
    with pytest.raises(ValueError, match=message):
        write_rows(tmp_path / "out.csv", table_of(TEXT), [{"p": run} for run in runs])
    assert os.listdir(tmp_path) == ["data.csv"]


def test_temporary_files_go_with_the_table_or_the_error(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FORMATS["gzip"])))
    table = read_table("-")
    assert table.paths == (Path("-"),)
    chunks = table.chunks(["x"])
    del table
    assert sum(map(len, chunks)) == 50
    del chunks
    assert not os.listdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FORMATS["gzip"])))
    with pytest.raises(InputError, match="--header-row"):
        read_table("-", ReadOptions(header_row=99))
    assert not os.listdir(tmp_path)


def test_counting_the_copies_of_a_cell_gives_the_same_kinds(table_of, monkeypatch):
    text = "x,y,z\n" + "1.5,a,3%\n2,a,\nNA,b,3%\n" * 20 + "1.5,2021-03-04,4%\n"
    each = table_of(text)
    monkeypatch.setattr("bellmix.io.counting._CELLS_SAMPLED", 1)
    monkeypatch.setattr("bellmix.io.counting._cells_repeat", lambda *_: True)
    grouped = table_of(text)
    assert grouped.n_rows == each.n_rows == 61
    assert grouped.columns["x"].kinds == {"point": 21, "whole": 20, "missing": 20}
    for name, column in each.columns.items():
        assert (column.kinds, column.units) == (
            grouped.columns[name].kinds,
            grouped.columns[name].units,
        )
