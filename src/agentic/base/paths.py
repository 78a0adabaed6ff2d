"""File names as people type them. The worker has a copy of this module, so it keeps to Python 3.8."""

import os
import unicodedata


def composed(text: str) -> str:
    """A keyboard gives é as one character, and a Mac stores it as two."""
    return unicodedata.normalize("NFC", text)


def stored_spelling(path: str) -> str:
    """The path with its accents as the file system has them. A part that does not exist stays as it is."""
    if path.isascii() or os.path.lexists(path):
        return path
    folder, name = os.path.split(path)
    if folder == path:
        return path
    folder = stored_spelling(folder)
    try:
        same = [entry for entry in os.listdir(folder or ".") if composed(entry) == composed(name)]
    except (OSError, ValueError):
        same = []
    return os.path.join(folder, same[0] if same and name not in same else name)


def free_name(path: str) -> str:
    """The path itself, or the first of name-2, name-3 and so on that nothing has."""
    stem, suffix = os.path.splitext(path)
    number = 1
    while os.path.lexists(path):
        number += 1
        path = f"{stem}-{number}{suffix}"
    return path
