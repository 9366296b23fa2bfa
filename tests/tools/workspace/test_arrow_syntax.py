"""Arrows as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phyrpr.tools.errors import InputError
from phyrpr.tools.spec.arrows import Arrow, parse_arrows, typed

POINTS = [(40, 40), (150, 80)]
numbers = st.integers(-999, 999)
paths = st.lists(st.tuples(numbers, numbers), min_size=2, max_size=4, unique=True)


@pytest.mark.parametrize(
    "text",
    ["40,40,150,80", "40 40 150 80", "40,40 150,80", "40;40;150;80", "40,40; 150,80", "(40,40),(150,80)",
     "[40,40,150,80]", "[(40, 40), (150, 80)]", "40,40->150,80", "(40, 40) \u2192 (150, 80)", "40,40 to 150,80",
     " 4e1,40.0,+150,80, "],
)  # fmt: skip
def test_every_usual_spelling_is_the_same_arrow(text):
    assert parse_arrows(text) == [Arrow(points=POINTS)]
    assert parse_arrows(f"Bounce {text}") == parse_arrows(f"bounce: {text}") == [Arrow(points=POINTS, motion="bounce")]


@given(
    st.lists(paths, min_size=1, max_size=3),
    st.sampled_from([",", ", ", " , "]),
    st.sampled_from([" ", "; ", "\n", ";"]),
)
def test_arrows_are_told_apart(arrows, comma, gap):
    text = gap.join(comma.join(str(n) for point in path for n in point) for path in arrows)
    assert [arrow.points for arrow in parse_arrows(text)] == arrows


def test_keys_belong_to_the_arrow_before_them():
    text = (
        "40,40,150,80 HIT=no box=1,2,30,40 with=5,6 with=(7, 8) without=9,9 at=0.5,2 scale=.5 turn=path pivot=3,-4 "
        r"hold:60,140 1,2,3,4 mask=C:\my masks\a to b.png turn=-90; roll 5 6 7 8 mask='x=1.png'"
    )
    first = {"hit": False, "box": (1, 2, 30, 40), "include": [(5, 6), (7, 8)], "exclude": [(9, 9)], "at": [0.5, 2]}
    assert parse_arrows(text) == [
        Arrow(points=POINTS, scale=0.5, turn="path", pivot=(3, -4), **first),
        Arrow(points=[(60, 140)] * 2, motion="hold"),
        Arrow(points=[(1, 2), (3, 4)], mask=r"C:\my masks\a to b.png", turn=-90),
        Arrow(points=[(5, 6), (7, 8)], motion="roll", mask="x=1.png"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3", "3 numbers"),
        ("1,2,1,2", "no length"),
        ("1,2,3,4 speed=2", "speed= is not a key"),
        ("1,2,3,4 hit=maybe", "hit"),
        ("1,2,3,4 at=1", "a time for each"),
        ("1,2,3,4 at=2,1", "increase"),
        ("1,2,3,4 scale=1 scale=2", "twice"),
        ("1,2,3,4 mask=a.png with=1,1", "exactly"),
        ("1,2,3,4 bounce", "out of place"),
        ("hit=no 1,2,3,4", "out of place"),
        ("1,2,1e999,4", "finite"),
        ("", "no points"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(InputError, match=f"cannot be read: .*{cause}"):
        parse_arrows(text)


@given(st.text(st.sampled_from("0123456789,;. -e=()[]:>\nholdmaskatwith'\"")))
def test_no_text_crashes_it(text):
    try:
        assert all(len(arrow.points) > 1 for arrow in parse_arrows(text))
    except InputError as error:
        assert "cannot be read" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3.5,4",
        "pour:1,2,3,4 colour=5,6,7",
        "sway:1,2,3,4 with=5,6 with=7,8 hit=no box=0,0,9,9 at=0,1 turn=path",
        '1,2,3,4 mask="a b.png" scale=2',
    ],
)
def test_an_arrow_is_written_as_it_is_read(text):
    assert typed(*parse_arrows(text)) == text
