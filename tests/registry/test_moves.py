from hypothesis import given, settings
from hypothesis import strategies as st

from ktflow.registry.moves import Move, former_champions


def move(action, old, new):
    return Move(action, old, new, "", "", "")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.integers(0, 4), max_size=20))
def test_rollbacks_undo_promotions_in_reverse(steps):
    """0 is a rollback, and any other number promotes that version."""
    standing, moves = [1], [move("promote", None, 1)]
    for step in steps:
        if step == 0 and len(standing) > 1:
            moves.append(move("rollback", standing.pop(), standing[-1]))
        elif step not in (0, standing[-1]):
            moves.append(move("promote", standing[-1], step))
            standing.append(step)
        assert former_champions(moves, standing[-1]) == standing[:-1]


def test_a_move_made_outside_ktflow_can_be_undone():
    first = move("promote", None, 1)
    assert former_champions([first], 5) == [1]
    assert former_champions([first, move("promote", 5, 6)], 6) == [1, 5]
    assert former_champions([first, move("rollback", 5, 1)], 1) == []
