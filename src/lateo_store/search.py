"""Finding jobs by their words. Python folds the text, since the databases disagree on case and accents."""

import re
import unicodedata
from collections.abc import Mapping

from sqlalchemy import ColumnElement

from lateo.present.prose.words import SHORT_ID_DIGITS
from lateo_store.dialects import holds
from lateo_store.schema import jobs

_PART_OF_ID = re.compile(f"[0-9a-f]{{{SHORT_ID_DIGITS},}}")
_BEFORE_SHORT_ID = re.compile("(job )?…", re.IGNORECASE)


def search_text(label: str | None, tags: Mapping[str, str]) -> bytes:
    """As bytes, which any database's encoding can hold."""
    return _folded("\n".join([label or "", *(f"{name}:{value}" for name, value in tags.items())])).encode()


def matching(search: str) -> list[ColumnElement[bool]]:
    """A condition for each word: that it is in the label, a tag or the id."""
    conditions = []
    for word in _folded(_BEFORE_SHORT_ID.sub(" ", search)).split():
        in_text = holds(jobs.c.search_text, word.encode())
        conditions.append(in_text | jobs.c.id.contains(word) if _PART_OF_ID.fullmatch(word) else in_text)
    return conditions


def _folded(text: str) -> str:
    """Without case or accents, and with a tag's name joined to its value, so that they are found together."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    if not letters.isascii():
        letters = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.sub(" *[:=] *", ":", letters)
