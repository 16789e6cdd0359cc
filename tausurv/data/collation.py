"""Text and numbers as R sorts and prints them. Both decide the names and the order of coefficients."""

import functools
import unicodedata
from collections.abc import Iterable

import numpy as np

_PUNCTUATION = "\t\n _-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^°+±<=>|~≤≥$£€"
_LIGATURES = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o\u0338", "ł": "l\u0335", "đ": "d\u0335"})


def collated(texts: Iterable[str]) -> list[str]:
    """The order of R's usual locales: punctuation, digits, then letters. Accents and then case only break ties."""
    texts = list(texts)
    letters = {ord(character): _weights(character)[0] for character in set("".join(texts))}
    by_letters = {text.translate(letters): text for text in texts}
    if len(by_letters) == len(texts):  # there is no tie to break
        return [by_letters[key] for key in sorted(by_letters)]
    return sorted(texts, key=sort_key)


def sort_key(text: str) -> tuple[str, str, str, str]:
    """A text's place in `collated`."""
    letters, accents, cases = map("".join, zip(("", "", ""), *map(_weights, text), strict=True))
    return letters, accents, cases, text


@functools.cache
def _weights(original: str) -> tuple[str, str, str]:
    """One character's part in each of the three keys. A letter's is its class, and then its place in that class."""
    letters = accents = cases = ""
    for character in unicodedata.normalize("NFKD", original.casefold().translate(_LIGATURES)):
        if unicodedata.combining(character):
            accents += "\u0300" if character == "\u0301" else chr(ord(character) + 1)  # acute comes before grave
            continue
        place = _PUNCTUATION.find(character)
        letters += "0" + chr(place) if place >= 0 else "12"[character.isalnum()] + character
        accents, cases = accents + "\0", cases + "01"[original.isupper()]
    return letters, accents, cases


def number_label(value: float, digits: int = 15) -> str:
    """A number as R prints it: 15 significant digits at most, in the shorter of fixed and scientific notation."""
    if digits == 15 and abs(value) < 1e15 and value % 1 == 0 and value % 1e5 != 0:  # the usual codes, quickly
        return str(int(value))
    if not np.isfinite(value):
        return "NaN" if np.isnan(value) else "Inf" if value > 0 else "-Inf"
    rounded = float(f"{value:.{digits}g}") + 0.0
    fixed = f"{value:.0f}" if abs(value) >= 1e15 else np.format_float_positional(rounded, trim="-")
    scientific = np.format_float_scientific(rounded, trim="-", exp_digits=2)
    return fixed if len(fixed) <= len(scientific) else scientific
