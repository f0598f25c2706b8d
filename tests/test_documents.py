import pytest

from extender.documents import InputError, parse_documents, read_documents


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_files_from_any_editor_or_shell_read_alike(tmp_path, encoding):
    path = tmp_path / "file.yaml"
    path.write_bytes("name: café\r\nat: 2025-01-31T12:00:00Z\r\n".encode(encoding))
    assert read_documents(path) == [{"name": "café", "at": "2025-01-31T12:00:00Z"}]


@pytest.mark.parametrize("text", ['{"a": "é"}\n{"b": 2}', "a: é\n---\n---\nb: 2", "{a: é}\n---\n{b: 2}"])
def test_several_documents(text):
    assert parse_documents(text, "file") == [{"a": "é"}, {"b": 2}]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("a:\n\tb: 1", "line 2: .* not tabs"),
        ("```yaml\na: 1\n```", "Markdown fence"),
        ("a:\xa01\nb: 2", "no-break space"),
        ("a:\n  b:\xa0pack", "line 2: .* no-break space"),
        ("a:\n  b: 1\n\u2003\u2003c: 2", "line 3: .* no-break space"),
        ("a:\n  -\xa0b", "line 2: .* no-break space"),
        ("{% for each in all %}\na: 1", "it is a template"),
    ],
)
def test_common_slips_are_named(text, told):
    with pytest.raises(InputError, match=told):
        parse_documents(text, "file")


def test_a_no_break_space_in_a_value_is_text():
    text = "a: Prix:\xa05\nb: |\n  c:\xa0d\n"
    assert parse_documents(text, "file") == [{"a": "Prix:\xa05", "b": "c:\xa0d\n"}]


def test_a_key_may_override_a_merged_one():
    text = "x: &x {a: 1}\ny: &y {<<: *x, a: 2}\nz: {<<: *y, a: 3}"
    assert parse_documents(text, "file") == [{"x": {"a": 1}, "y": {"a": 2}, "z": {"a": 3}}]


def test_an_unreadable_file_gives_one_line(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_documents(tmp_path / "missing")
    (tmp_path / "latin").write_bytes(b"a: 1\nb: caf\xe9")
    with pytest.raises(InputError, match="line 2 is not valid text"):
        read_documents(tmp_path / "latin")
