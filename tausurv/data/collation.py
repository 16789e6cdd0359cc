"""Text and numbers as R sorts and prints them. Both decide the names and the order of coefficients."""

import unicodedata

import numpy as np

_PUNCTUATION = "\t\n _-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^°+±<=>|~≤≥$£€"
_LIGATURES = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o\u0338", "ł": "l\u0335", "đ": "d\u0335"})


def sort_key(text: str) -> tuple[list[int], list[int], list[bool], str]:
    """The order of R's usual locales: punctuation, digits, then letters. Accents and then case only break ties."""
    letters, accents, upper = [], [], []
    for original in text:
        for character in unicodedata.normalize("NFKD", original.casefold().translate(_LIGATURES)):
            if unicodedata.combining(character):
                accents.append(0x300 if character == "\u0301" else ord(character) + 1)  # acute comes before grave
                continue
            place = _PUNCTUATION.find(character)
            letters.append(place if place >= 0 else ord(character) + (0x110000 if character.isalnum() else 0x100))
            accents.append(0)
            upper.append(original.isupper())
    return letters, accents, upper, text


def number_label(value: float, digits: int = 15) -> str:
    """A number as R prints it: 15 significant digits at most, in the shorter of fixed and scientific notation."""
    if not np.isfinite(value):
        return "NaN" if np.isnan(value) else "Inf" if value > 0 else "-Inf"
    rounded = float(f"{value:.{digits}g}") + 0.0
    fixed = f"{value:.0f}" if abs(value) >= 1e15 else np.format_float_positional(rounded, trim="-")
    scientific = np.format_float_scientific(rounded, trim="-", exp_digits=2)
    return fixed if len(fixed) <= len(scientific) else scientific
