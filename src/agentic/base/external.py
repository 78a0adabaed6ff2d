"""The user's own programs, named in a setting or a variable."""

import os
import re
import shlex
import shutil
import sys


def split_command(text: str) -> list[str]:
    """A program and its arguments, as a shell splits them. But the program's path may hold unquoted spaces."""
    text = text.strip()
    ends = [space.start() for space in re.finditer(" +", text)] + [len(text)]
    for end in reversed(ends):
        if shutil.which(program := os.path.expanduser(text[:end])):
            return [program, *shell_words(text[end:])]
    return shell_words(text)


def shell_words(text: str) -> list[str]:
    """Raises ValueError for a quotation that is not closed."""
    if sys.platform == "win32":  # where a backslash is no escape
        return [word.strip('"') for word in shlex.split(text, posix=False)]
    return [os.path.expanduser(word) for word in shlex.split(text)]
