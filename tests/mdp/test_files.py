import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rljax
from rljax import mdp
from rljax.system import files
from tests.helpers import ROOMS_CSV, ROOMS_Q, refused

ROWS = ROOMS_CSV.split()
LETTERS, DIGITS = "ABCDEF", "012345"


def labelled(names, corner="", rows=ROWS):
    return "\n".join([",".join([corner, *names]), *map(",".join, zip(names, rows, strict=True))])


EMPTY = [row.replace("-1", "") for row in ROWS]
SPELLINGS = {
    "clean": ROOMS_CSV,
    "empty cells": "\n".join(EMPTY),
    "BOM and CRLF": "\ufeff" + ROOMS_CSV.replace("\n", "\r\n"),
    "semicolons": ROOMS_CSV.replace(",", ";"),
    "decimal commas": ROOMS_CSV.replace(",", ";").replace("100", "100,00"),
    "tabs": ROOMS_CSV.replace(",", "\t"),
    "quotes and spaces": "\n".join('"' + row.replace(",", '", "') + '"' for row in ROWS),
    "minus signs": ROOMS_CSV.replace("-", "−"),
    "blank lines": "\n\n" + "\n\n".join(ROWS) + "\n\n",
    "blank rows": "\n,,,,,\n".join(["", *EMPTY, ""]),
    "trailing commas": ROOMS_CSV.replace("\n", ",\n"),
    "margins": ",,,,,,\n" + "\n".join("," + row for row in ROWS),
    "title": "Rewards; by room,,,,,\n,,,,,\n" + ROOMS_CSV,
    "title and labels": "Rooms, from the book\n\n" + labelled(LETTERS, "from\\to"),
    "letters": labelled(LETTERS),
    "numbers": labelled(DIGITS),
    "numbers from 1": labelled("123456", "room"),
    "numbers and empty cells": labelled(DIGITS, rows=EMPTY),
    "numbers with decimals": labelled([f"{n}.00" for n in DIGITS]),
    "numbers with exponents": labelled([f"{n}.0E+00" for n in DIGITS]),
    "columns from 1 and rows from 0": "room,1,2,3,4,5,6\n" + labelled(DIGITS).split("\n", 1)[1],
    "numbers over letters": ",0,1,2,3,4,5\n" + labelled(LETTERS).split("\n", 1)[1],
    "header only": ",".join(LETTERS) + "\n" + ROOMS_CSV,
    "numbered header only": ",".join(DIGITS) + "\n" + ROOMS_CSV,
    "side only": labelled(LETTERS).split("\n", 1)[1],
    "numbered side only": labelled(DIGITS).split("\n", 1)[1],
    "header without a corner": labelled(LETTERS)[1:],
    "words over numbers": "state,a,b,c,d,e,f\n" + labelled(DIGITS).split("\n", 1)[1],
    "labels and blank rows": labelled(LETTERS).replace("\n", "\n,,,,,,\n"),
    "columns in another order": "\n".join(
        [",F,E,D,C,B,A"]
        + [",".join([name, *row.split(",")[::-1]]) for name, row in zip(LETTERS, ROWS, strict=True)]
    ),
}


def read(tmp_path, text, name="mdp.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return rljax.envs.make(str(tmp_path / name)).table


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_rooms_gives_its_table(spelling, tmp_path):
    q = mdp.value_iteration(read(tmp_path, SPELLINGS[spelling]), 0.8).q
    np.testing.assert_allclose(q / 5, ROOMS_Q)


def test_labels_name_the_states_and_a_row_without_doors_is_terminal(tmp_path):
    assert read(tmp_path, labelled(LETTERS)).names == tuple(LETTERS)
    for text in ",5,\n,,7\n,,", ",a,b,c\na,,5,\nb,,,7\nc,,,", "a,,5,\nb,,,7\nc,,,":
        assert mdp.value_iteration(read(tmp_path, text), 1.0).v.tolist() == [12, 7, 0]


@pytest.mark.parametrize(
    "text",
    [
        # As pandas writes a frame with and without its header and its index.
        "0,1,2\n,0.0,5.0\n0.0,,10.0\n,,\n",
        ",0,1,2\n0,,0.0,5.0\n1,0.0,,10.0\n2,,,\n",
        "0,,0.0,5.0\n1,0.0,,10.0\n2,,,\n",
        ",0.0,5.0\n0.0,,10.0\n,,\n",
        "0;1;2\n;0,0;5,0\n0,0;;10,0\n;;\n",
        ",s0,s1,s2\n0,,0.0,5.0\n1,0.0,,10.0\n2,,,\n",
        ",2,0,1\n0,5.0,,0.0\n1,10.0,0.0,\n2,,,\n",
        ",Garden,Hall,Kitchen\nhall,5,,0\nkitchen,10,0,\ngarden,,,\n",
        ",b,A,a\na,5,0,\nA,10,,0\nb,,,\n",
    ],
)
def test_labels_are_not_rewards_and_each_column_finds_its_row(text, tmp_path):
    q = mdp.value_iteration(read(tmp_path, text), 0.8).q
    np.testing.assert_allclose(q, [[0, 8, 5], [6.4, 0, 10], [0, 0, 0]])


def test_a_square_without_gaps_is_all_rewards_even_if_an_edge_could_be_labels(tmp_path):
    assert mdp.value_iteration(read(tmp_path, "9,0,3\n0,0,\n,,"), 0).v.tolist() == [9, 0, 0]


def test_one_cell_shows_the_decimal_mark_of_all(tmp_path):
    for text in "2,5\t1,000\n0\t3", "2.5;1.000\n0;3", "2.5,1.000\n0,3":
        assert read(tmp_path, text).reward.tolist() == [2.5, 1, 0, 3]


@given(st.integers(0, 2**32 - 1), st.integers(3, 5), st.booleans(), st.booleans())
@settings(max_examples=200)
def test_a_numbered_frame_is_read_rightly_or_refused(tmp_path_factory, seed, size, top, side):
    rng = np.random.default_rng(seed)
    rewards = np.where(rng.random((size, size)) < 0.5, np.nan, rng.integers(0, 4, (size, size)))
    rows = [[str(s)] * side + [str(r).strip("na") for r in row] for s, row in enumerate(rewards)]
    rows = [[""] * side + list(map(str, range(size)))] * top + rows
    try:
        table = read(tmp_path_factory.getbasetemp(), "\n".join(map(",".join, rows)))
    except rljax.InputError:
        return
    np.testing.assert_array_equal(table.allowed, ~np.isnan(rewards))
    np.testing.assert_array_equal(table.reward, np.nan_to_num(rewards).ravel())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2\n\n3,4\n5,6,7", "the row on line 3 has 2 cells, and others have 3"),
        ("\n".join(ROWS[:5]), "it has 5 rows of 6 rewards, and must be square"),
        (",".join(LETTERS) + "\n" + "\n".join(ROWS[:5]), "it has 5 rows of 6 rewards"),
        (ROOMS_CSV.replace("100", "1OO", 1), "on line 2, cell 6, '1OO', is not a number"),
        ("0;1,000\n2;3", "'1,000', could hold decimals or thousands"),
        ("0;1.000\n2;3", "'1.000', could hold decimals or thousands"),
        (",1,2\n1,,3\n2,3,", "the first row and column could be labels or rewards"),
        (",1,2,3,4,5,6\n" + labelled(DIGITS).split("\n", 1)[1], "could be labels or rewards"),
        (labelled(DIGITS).replace("\n3,", "\n8,"), "could be labels or rewards"),
        (",5,\n,,\n,,7\n,,", "could be gaps or states without doors"),
        (",a,b\na,1,2\nc,3,4", "the labels ['b', 'c'] are each on only a row or only a column"),
        (",to b,to a\na,1,2\nb,3,4", "are each on only a row or only a column"),
        (",0,1\ns1,1,2\ns0,3,4", "are each on only a row or only a column"),
        ("0\t2,5\n1.000\t3", "line 2, cell 1, '1.000', has another mark than this file's"),
        ("0;2.5\n1,000;3", "'1,000', has another mark than this file's decimal '.'"),
        ('0,"2,5"\n1.000,3', "'1.000', has another mark than this file's decimal ','"),
        ("0;2,5\n0.5;1.000", "'0.5', has another mark than this file's decimal ','"),
        ("0\t1.000\n2\t3", "'1.000', could hold decimals or thousands"),
        ("0,1,2\n,0,5\n0,,10\n,,", "the first row could be labels or rewards"),
        ("10,20,30\n,0.0,5.0\n0.0,,10.0\n,,", "the first row could be labels or rewards"),
        ("0,1.0,,\n1,0.0,,\n2,,,", "either the first row or the first column could be labels"),
        ("0,1,2\n,,\n,,\n1,,\n,,", "either the first row or the first column could be labels"),
        (",,,\n,,,\n,1.0,,\n,2.0,,2.0", "could be gaps or states without doors"),
        ("0,5,2,\n1,,7,\n2,4,,", "the first column could be labels or rewards"),
        ("0,1,2\n,,\n,0.0,5.0\n,,\n0.0,,10.0\n,,", "the first row could be labels or rewards"),
        (",0,,2\n0,,0,5\n1,0,,10\n2,,,", "the first row and column could be labels or rewards"),
        (",0\n0,5", "the first row and column could be labels or rewards"),
        ("a,,,\nb,,,7\nc,,5,", "could be gaps or states without doors"),
        (",a,a\na,1,2\na,3,4", "need a different label each"),
        ("-1,-1\n-1,-1", "no allowed action"),
        ("0,1e99\n1,1", "state 0, action 1, a reward is 1e+99"),
        ("", "it holds no numbers"),
        (ROOMS_CSV.encode("utf-16"), "mdp.csv: is not UTF-8 text"),
    ],
)
def test_a_wrong_or_ambiguous_matrix_gets_its_cause_named(text, message, tmp_path):
    with refused(message):
        read(tmp_path, text)


@settings(max_examples=300)
@given(st.lists(st.lists(st.sampled_from(["", "", "-1", "0", "1", "2", "a", "b"]), max_size=4)))
def test_any_sheet_is_read_or_refused(tmp_path_factory, rows):
    try:
        table = read(tmp_path_factory.getbasetemp(), "\n".join(map(",".join, rows)))
    except rljax.InputError:
        return
    assert 1 <= table.shape[0] == table.shape[1] <= len(rows)


TRANSITIONS = np.array([[[0.5, 0.5], [1, 0]], [[0, 1], [0, 1]]])
REWARDS = np.array([[1.0, 0], [2, 2]])
OUTCOMES = {
    "state": [0, 0, 0, 1, 1],
    "action": [0, 0, 1, 0, 1],
    "next_state": [0, 1, 0, 1, 1],
    "probability": [0.5, 0.5, 1, 1, 1],
    "reward": [1, 1, 0, 2, 2],
}


def load(tmp_path, **arrays):
    np.savez(tmp_path / "mdp.npz", **arrays)
    return rljax.envs.make(str(tmp_path / "mdp.npz")).table


def test_dense_and_sparse_arrays_give_the_values_worked_by_hand(tmp_path):
    by_outcome = REWARDS[..., None].repeat(2, -1)
    for arrays in (
        *({"transitions": TRANSITIONS, "rewards": r} for r in (REWARDS, by_outcome)),
        OUTCOMES,
    ):
        np.testing.assert_allclose(mdp.value_iteration(load(tmp_path, **arrays), 0.5).v, [8 / 3, 4])
    ending = load(tmp_path, **OUTCOMES, terminal=[False, True])
    np.testing.assert_allclose(mdp.value_iteration(ending, 0.5).v, [4 / 3, 0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"transitions": TRANSITIONS * [[[1]], [[0.9]]]},
            "state 1, action 0, the probabilities sum to 0.9",
        ),
        (
            {"transitions": TRANSITIONS * [[1], [0]]},
            "state 0, action 1, the probabilities sum to 0",
        ),
        (
            {"transitions": TRANSITIONS + np.array([-1, 1])},
            "state 0, action 0, a probability is -0.5",
        ),
        ({"transitions": TRANSITIONS[0]}, "must be [state, action, next state]"),
        ({"rewards": REWARDS * np.nan}, "state 0, action 0, a reward is nan"),
        ({"rewards": np.array([{}], object)}, "cannot be read"),
        ({"rewards": np.array("much")}, "rewards must hold real numbers"),
        ({"allowed": [[1, -1], [1, 1]]}, "allowed must hold only flags"),
        ({"terminal": [0, 2]}, "terminal must hold only flags"),
        ({"P": TRANSITIONS}, "but needs transitions, rewards"),
    ],
)
def test_wrong_arrays_get_their_row_or_cause_named(changes, message, tmp_path):
    with refused(message):
        load(tmp_path, **{"transitions": TRANSITIONS, "rewards": REWARDS} | changes)


def test_a_text_map_is_a_gridworld(tmp_path):
    table = read(tmp_path, "\ufeffS#G\r\n...\r\n\r\n", "map.txt")
    assert mdp.value_iteration(table, 1.0).v[0] == -4
    with refused("row 2 of the map has 2 cells, and row 1 has 3"):
        read(tmp_path, "S.G\n..", "map.txt")


def test_missing_and_enormous_files_are_refused_unread(tmp_path, monkeypatch):
    with refused("absent.csv: is not a file that exists"):
        rljax.envs.make("absent.csv")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2 * files.MAX_TEXT_BYTES)
    with refused("holds 100 MB, and the limit is 50 MB"):
        rljax.envs.make(str(tmp_path / "huge.csv"))
    monkeypatch.setattr(mdp.npz, "MAX_BYTES", 10**6)
    np.savez_compressed(tmp_path / "packed.npz", transitions=np.zeros(10**6))
    with refused("holds 8 MB, and the limit is 1 MB"):
        rljax.envs.make(str(tmp_path / "packed.npz"))


def is_read_or_refused(path):
    try:
        table = rljax.envs.make(str(path)).table
    except rljax.InputError as error:
        return path.name in str(error)
    chances = np.bincount(table.pairs, table.probability)
    is_whole = np.allclose(chances, 1, atol=1e-4) and np.isfinite(table.reward).all()
    return is_whole and 0 <= table.next_state.min() <= table.next_state.max() < table.shape[0]


NUMBERS = st.sampled_from([0, 0, 1, 1, 0.5, -1, 2, 1e30, 1e300, np.nan, np.inf])
SHAPES = st.sampled_from([(), (0,), (1,), (2,), (3,), (5,), (2, 2), (2, 0), (2, 2, 2), (2, 2, 3)])
OPTIONAL = {"initial": [1, 0], "terminal": [0, 0]}


@settings(max_examples=300)
@given(st.data(), st.booleans())
def test_any_arrays_are_read_or_refused(tmp_path_factory, data, is_dense):
    dense = {"transitions": TRANSITIONS, "rewards": REWARDS, "allowed": np.ones((2, 2))}
    arrays = {name: np.array(x, float) for name, x in (dense if is_dense else OUTCOMES).items()}
    arrays |= {name: np.array(x, float) for name, x in OPTIONAL.items()}
    for name in data.draw(st.sets(st.sampled_from(sorted(arrays)), min_size=1, max_size=2)):
        if data.draw(st.booleans()):
            arrays[name] = np.resize(arrays[name], data.draw(SHAPES))
        else:
            arrays[name].flat[data.draw(st.integers(0, arrays[name].size - 1))] = data.draw(NUMBERS)
    np.savez(path := tmp_path_factory.getbasetemp() / "any.npz", **arrays)
    assert is_read_or_refused(path)


@settings(max_examples=300)
@given(
    st.text('SG.#HC/\n\r\t x,;-01e9"\0\ufeff', max_size=14).map(str.encode) | st.binary(max_size=9),
    st.sampled_from(["txt", "csv", "npz"]),
)
def test_any_bytes_are_read_or_refused(tmp_path_factory, content, suffix):
    (path := tmp_path_factory.getbasetemp() / f"any.{suffix}").write_bytes(content)
    assert is_read_or_refused(path)
