import io

import pytest

import lateo


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 3}, "n_components: There is no such field. Did you mean `components`?"),
        ({"components": "1-3"}, "components: This must be a whole number, or a list"),
        ({"components": 0}, "components: This must be at least 1"),
        ({"components": [2, 0]}, "components.1: This must be at least 1"),
        ({"components": []}, "components: This must list at least 1"),
        ({"method": "bayes"}, "method: This must be 'em' or 'vb'"),
        ({"start": {}}, "start.weights: This is needed"),
    ],
)
def test_a_wrong_option_is_refused_for_what_was_meant(options, message):
    with pytest.raises(lateo.InputError) as refused:
        lateo.fit("mixture", [1.0, 2.0, 4.0], **options)
    assert refused.value.message == f"options.{message}"


@pytest.mark.parametrize("given", [io.StringIO("base\nA\nC\n"), b"x\n1.5\n2.5\n"])
def test_an_open_file_or_its_bytes_are_no_rows(given):
    for read in lateo.preview, lambda data: lateo.fit("hmm", data):
        with pytest.raises(lateo.InputError, match="Give the file's path"):
            read(given)
