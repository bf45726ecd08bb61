"""Text that any stream can take: our symbols in ASCII, and the user's names as far as stdout allows."""

import re
import sys
import unicodedata
from collections.abc import Collection
from dataclasses import is_dataclass

_SYMBOLS = {
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "≈": "~",
    "±": "+/-",
    "−": "-",
    "–": "-",
    "·": "*",
    "×": "x",
    "√": "sqrt",
    "∞": "inf",
    "‖": "||",
    "ℓ": "l",
    "…": "...",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "_hat",
    "⁻¹": "^-1",
    "²": "^2",
    "₀": "_0",
    "₁": "_1",
    "₂": "_2",
    **{letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικμνξπρστφχψω"},
    "λ": "lambda",
    "Δ": "Delta",
    "Σ": "Sigma",
}


def printable(text: str, kept: Collection[str] = ()) -> str:
    """Symbols are spelt out, unless `kept`. What stdout cannot encode is spelt out too, or else escaped."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"

    def replacement(match: re.Match[str]) -> str:
        symbol = match[0]
        escaped = symbol.encode(encoding, "backslashreplace").decode(encoding)
        if symbol not in _SYMBOLS or (symbol[0] in kept and escaped == symbol):
            return escaped
        word, before, after = _SYMBOLS[symbol], text[match.start() - 1 : match.start()], text[match.end() :]
        if word.isalpha() and len(word) > 1:  # it must not run into the letters beside it
            return " " * (before.isascii() and before.isalpha()) + word + " " * after[:1].isalpha()
        return word

    return re.sub(r"⁻¹|[^\0-\x7f]", replacement, text)


def characters_of_names(result: object) -> set[str]:
    """The characters of the feature names that a result holds, itself or in its parts."""
    characters: set[str] = set()
    waiting, seen = [result], set()
    while waiting:
        part = waiting.pop()
        if isinstance(part, tuple | list | dict):
            waiting += part.values() if isinstance(part, dict) else part
        elif is_dataclass(part):
            for field, value in getattr(part, "__dict__", {}).items():
                if id(value) not in seen:
                    seen.add(id(value))
                    if field.endswith(("names", "features")) and isinstance(value, tuple):
                        characters.update("".join(map(str, value)))
                    else:
                        waiting.append(value)
    return characters
