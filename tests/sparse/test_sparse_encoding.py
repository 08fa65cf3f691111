"""Sparse matrices, words, tokens and hashed categories, as the encoding reads them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import banditcert as bc
from banditcert.core.matrices import as_dense, commonest_columns, dense_columns, stack_rows
from banditcert.features import vocabulary
from banditcert.features.encoding import Encoding
from banditcert.features.hashed import text_hashes
from banditcert.features.survey import fit_encoding
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.readers.objects import as_table
from banditcert.logs.readers.parsing import Reading
from banditcert.serving.contexts import context_table


def fit(contexts, rows=None, categorical=(), **options):
    table = as_table(contexts)
    rows = np.arange(sum(map(len, table.batches([])))) if rows is None else rows
    return fit_encoding(ContextColumns(table, table.columns, categorical), rows, **options)


def encode(encoding, contexts):
    table = context_table(contexts, encoding.features, Reading())
    return as_dense(stack_rows([features for _, features in encoding.batches(table)]))


def kinds(contexts, **options):
    return {feature.name: feature.kind for feature in fit(contexts, **options)[0].features}


def flags(rows=400, width=600, density=0.02):
    return (np.random.default_rng(0).random((rows, width)) < density).astype(float)


def sentences(rows, vocabulary=500):
    return [
        " ".join(f"w{word}" for word in row) for row in np.random.default_rng(0).integers(vocabulary, size=(rows, 6))
    ]


@pytest.mark.parametrize("kind", ["csr_array", "csr_matrix", "csc_array", "coo_matrix", "lil_array", "dok_array"])
def test_every_format_gives_the_columns_that_are_used(kind):
    given = flags()
    given[:, 7] = 0
    matrix = getattr(sparse, kind)(given)
    encoding, _ = fit(matrix)
    features = encoding.matrix(as_table(matrix), np.arange(400))
    assert (type(features), features.dtype, encoding.is_sparse) == (sparse.csr_array, np.float32, True)
    assert (features.toarray() == np.column_stack([given[:, given.any(0)], np.ones(400)])).all()
    assert encoding.cells_a_row == pytest.approx(features.nnz / 400, abs=1)


def test_a_very_wide_matrix_keeps_only_what_training_rows_use():
    indices = [5, 2**31 - 1, 5, 2**30, 77]
    matrix = sparse.csr_array(([2.0, 1, 2, -4, 9], indices, [0, 2, 4, 5]), (3, 2**31))
    encoding, _ = fit(matrix, np.arange(2))
    assert encode(encoding, matrix).tolist() == [[1, 0, 1, 1], [1, -1, 0, 1], [0, 0, 0, 1]]
    assert encode(encoding, matrix * 100)[0].tolist() == [1, 0, 1, 1]


def test_the_commonest_indices_are_kept(monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_SPARSE_FEATURES", 3)
    monkeypatch.setattr(vocabulary, "_BATCH_ROWS", 50)
    given = flags()
    given[::2, [3, 200, 599]] = 1
    encoding, notes = fit(sparse.csr_array(given))
    assert encoding.indices["contexts"].tolist() == [3, 200, 599]
    assert "3 commonest" in notes[0]


def test_repeated_indices_add_up_and_the_given_matrix_is_not_changed():
    matrix = sparse.csr_array(([1.0, 5, 1, 2], [4, 0, 4, 4], [0, 3, 4]), (2, 9))
    assert encode(fit(matrix)[0], matrix).tolist() == [[1, 1, 1], [0, 1, 1]]
    assert matrix.indices.tolist() == [4, 0, 4, 4]


def test_ordinary_columns_are_encoded_beside_sparse_ones_as_they_are_alone():
    plain = {"age": np.where(np.arange(400) % 9, np.arange(400) % 50, np.nan), "city": ["a", "b"] * 200}
    both = plain | {"bag": sparse.csr_array(flags())}
    encoding, _ = fit(both)
    features = encode(encoding, both)
    assert encoding.is_sparse
    assert (features[:, :4] == encode(fit(plain)[0], plain)[:, :4]).all()
    assert (features == encode(encoding.densified(), both)).all()
    assert (features == encode(Encoding.from_state(encoding.state()), both)).all()
    assert (features[[1]] == encode(encoding, {"age": 1, "city": "b", "bag": both["bag"][[1]]})).all()


def test_small_or_well_filled_matrices_are_dense():
    assert not fit(sparse.csr_array(flags(width=100)))[0].is_sparse
    assert not fit(sparse.csr_array(flags(density=0.5)))[0].is_sparse


def test_dense_and_sparse_contexts_stand_in_for_each_other():
    given = flags()
    matrix = sparse.csr_array(given)
    for encoding, _ in (fit(given), fit(matrix), fit(matrix, as_given=True)):
        expected = encode(encoding, matrix)
        for same in (given, pd.DataFrame(given), {"contexts": given.tolist()}):
            assert (encode(encoding, same) == expected).all()
        for one in (given[3], sparse.coo_array(given[3]), matrix[[3]]):
            assert (encode(encoding, one) == expected[[3]]).all()
        with pytest.raises(bc.InputError, match="must hold 600 numbers"):
            encode(encoding, matrix[:, :599])


def test_bad_matrices_are_refused():
    given = flags()
    given[11, 3] = np.inf
    with pytest.raises(bc.InputError, match="row 12: a feature is infinite"):
        fit(sparse.csr_array(given))
    empty = sparse.csr_array(np.where(np.isinf(given), np.nan, given))
    lenient = encode(fit(sparse.csr_array(given), lenient=True)[0], sparse.csr_array(given))
    assert (lenient == encode(fit(empty)[0], empty)).all()
    with pytest.raises(bc.InputError, match="real numbers"):
        fit(sparse.csr_array(flags() * 1j))
    with pytest.raises(bc.InputError, match="malformed"):
        fit(sparse.csr_array(([1.0], [12], [0, 1]), (1, 5)))
    assert "it is empty" in fit(sparse.csr_array((5, 100)))[1][0]


def test_hashes_are_the_standard_crc32():
    assert text_hashes(["123456789"]).tolist() == [0xCBF43926]  # the check value of CRC-32/ISO-HDLC


@pytest.mark.slow
def test_what_text_is_read_as():
    rows = np.arange(3000)
    frame = pd.DataFrame(
        {
            "review": sentences(3000),
            "plan": ["pay as you go", "all you can eat"] * 1500,
            "town": [f"town {row % 1500}" for row in rows],
            "request": [f"r{row}" for row in rows],
            "user_id": rows % 1500,
            "seen": [f"Sat Dec 26 09:{row // 60}:{row % 60} UTC 2020" for row in rows],
            "tags": [["a", "b"][: row % 3] for row in rows],
            "place": [["0.5", str(row)] for row in rows],
        }
    )
    expected = {"review": "words", "plan": "category", "town": "hashed category", "tags": "tokens", "place": "vector"}
    assert kinds(frame) == kinds(frame, lenient=True) == expected
    assert kinds(frame, categorical=("review", "user_id")).items() >= {("review", "hashed category")}
    assert any("'town'" in note and "hashed" in note for note in fit(frame)[1])


def test_words_match_whatever_their_case_order_and_punctuation():
    encoding, _ = fit({"text": [*sentences(100), "Café au lait"]})
    features = encode(encoding, {"text": ["café au lait", "LAIT, au cafe\u0301! Au... unheard", "", None, "w3 au"]})
    assert features.sum(1).tolist() == [4, 4, 1, 1, 3]
    assert (features[0] == features[1]).all()


def test_tokens_are_taken_whole_from_lists_or_their_text():
    cells = [["sci-fi", "it's"], [], None, ["é", "sci-fi", "sci-fi"], ["sci"]]
    encoding, _ = fit({"tags": cells})
    expected = encode(encoding, {"tags": cells})
    assert (encoding.width, expected.sum(1).tolist()) == (5, [3, 1, 1, 3, 2])
    for write in (json.dumps, str, lambda cell: str(np.array(cell))):
        assert (encode(encoding, pd.DataFrame({"tags": list(map(write, cells))})) == expected).all()
    for row in (0, 1):
        assert (encode(encoding, {"tags": cells[row]}) == expected[[row]]).all()
    with pytest.raises(bc.InputError, match="row 2: 'oops' is not a list of strings"):
        encode(encoding, pd.DataFrame({"tags": ["[]", "oops"]}))
    assert encode(replace(encoding, lenient=True), pd.DataFrame({"tags": ["oops"]})).sum() == 1


def test_hashed_categories_are_one_hot_however_they_are_spelt():
    encoding, _ = fit({"shop": np.arange(3000) % 1500}, categorical=("shop",))
    features = encode(encoding, {"shop": ["7", "7.0", "8", "99999"]})[:, :-1]
    assert encoding.width == 1501
    assert (features @ features.T).tolist() == [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]


def test_a_saved_encoding_with_damaged_indices_is_refused():
    state = fit(sparse.csr_array(flags()))[0].state()
    for damaged in (state.arrays["indices0"][::-1], state.arrays["indices0"][1:]):
        with pytest.raises(bc.InputError, match="damaged"):
            Encoding.from_state(state._replace(arrays=state.arrays | {"indices0": damaged}))


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_a_matrix_is_reduced_to_the_commonest_columns_of_the_given_rows(kind):
    matrix = kind([[1.0, 0, 2, 0], [0, 0, 3, 4], [5, 0, 6, 0], [0, 7, 0, 8], [0, 7, 0, 8]])
    columns = commonest_columns(matrix[:3], 2)
    reduced = dense_columns(matrix, columns)
    assert (columns.tolist(), reduced.tolist()) == ([0, 2], [[1, 2], [0, 3], [5, 6], [0, 0], [0, 0]])
    assert (dense_columns(matrix[[2]], columns) == reduced[[2]]).all()
