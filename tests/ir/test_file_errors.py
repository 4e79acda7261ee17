"""A file that cannot be opened raises llforge's error and Python's own at once."""

import pickle

import pytest

import llforge as ll


def raised_by(call, *arguments):
    with pytest.raises(OSError) as caught:  # noqa: PT011
        call(*arguments)
    return caught.value


@pytest.mark.parametrize("name", ["absent/a.ll", "", "file/a.ll", "x" * 300])
@pytest.mark.parametrize(
    ("call", "mode", "kind"),
    [
        (ll.load, "rb", ll.ParseError),
        (ll.ObjectFile, "rb", ll.LinkError),
        (lambda path: ll.Module().save(path), "wb", ll.FileError),
    ],
)
def test_error_is_also_that_of_open(tmp_path, name, call, mode, kind):
    (tmp_path / "file").touch()
    path = str(tmp_path / name)
    wanted, error = raised_by(open, path, mode), raised_by(call, path)
    for each in (error, pickle.loads(pickle.dumps(error))):
        assert isinstance(each, kind)
        assert isinstance(each, type(wanted))
        assert (each.errno, each.strerror, each.filename) == (wanted.errno, wanted.strerror, path)
        assert path in str(each)


def test_it_comes_back_from_a_batch(tmp_path):
    (result,) = ll.batch.map(str, [tmp_path / "absent.ll"])
    assert isinstance(result.error, FileNotFoundError)
    assert isinstance(result.error, ll.ParseError)


def test_bad_content_is_not_an_os_error():
    with pytest.raises(ll.ParseError) as caught:
        ll.parse("not IR")
    assert not isinstance(caught.value, OSError)
