"""Review and promotion, for `kt review`, `kt promote` and automatic promotion alike."""

from pathlib import Path

from ktflow.errors import UserError
from ktflow.registry.moves import move_champion
from ktflow.registry.review.comparison import compare
from ktflow.registry.review.write_up import verdict_in_words, write_up
from ktflow.registry.store import Store
from ktflow.registry.version import CHAMPION, Version


def review(store: Store, table: Path, challenger: Version) -> str:
    champion = store.find(CHAMPION)
    if champion.number == challenger.number:
        return f"There is nothing to review: {champion} is the champion already."
    return write_up(store, compare(store, table, champion, challenger))


def promote(store: Store, table: Path, challenger: Version, force: bool = False, reason: str = "") -> str:
    """Refuses, unless forced, a version that is significantly worse or that cannot be compared."""
    champion = store.aliased(CHAMPION)
    if champion is None:
        grounds = "There was no champion."
    elif champion.number == challenger.number:
        return f"Nothing to promote: {champion} is the champion already."
    else:
        grounds = "Forced, without a review." if force else _pass_review(store, table, champion, challenger)
    with store.locked():
        if store.aliases().get(CHAMPION) != (champion.number if champion else None):
            raise UserError("The champion changed during the review, so nothing was promoted. Repeat `kt promote`.")
        move_champion(store, challenger.number, "promote", f"{grounds} {reason}".strip())
    return f"Promoted {challenger} to champion. {grounds}"


def _pass_review(store: Store, table: Path, champion: Version, challenger: Version) -> str:
    try:
        comparison = compare(store, table, champion, challenger)
    except UserError as error:
        raise _refusal(challenger, champion, str(error)) from error
    write_up(store, comparison)
    grounds = f"Review: {verdict_in_words(comparison)}"
    if comparison.verdict == "worse":
        raise _refusal(challenger, champion, grounds)
    return grounds


def _refusal(challenger: Version, champion: Version, grounds: str) -> UserError:
    return UserError(
        f"Did not promote {challenger} over {champion}. {grounds}\n"
        f"To promote it regardless, use `kt promote {challenger.number} --force`."
    )
