"""Globs that select volumes by logical volume name, material name, placement name or path.

Paths are never enumerated, because there may be billions. A path glob is instead a nondeterministic
automaton that consumes one name at a time. Its states are token positions in the pattern.
"""

import re
from fnmatch import translate
from functools import lru_cache

SUBTREE_SUFFIX = "/**"  # after a path, matches the placement and all its descendants
SCOPES = ("volume", "material")  # before a colon, restricts a glob to that kind of name

_POINTER = re.compile(r"0x[0-9a-fA-F]+")
_TOKEN = re.compile(r"\[!?\]?[^\]]*\]|\*+|.", re.DOTALL)
_SPECIAL = re.compile(r"[*?\[]")


@lru_cache(maxsize=4096)
def compile_glob(pattern: str, ignore_case: bool = False) -> re.Pattern[str]:
    """Return a regular expression for the glob, which also matches literal names such as a[1]."""
    return re.compile(f"{translate(pattern)}|{re.escape(pattern)}\\Z", re.IGNORECASE * ignore_case)


def escape_glob(name: str) -> str:
    """Return a glob that matches `name` literally."""
    return _SPECIAL.sub(r"[\g<0>]", name)


def get_literal_prefix(pattern: str) -> str:
    """Return the part of `pattern` before its first wildcard or bracket."""
    return _SPECIAL.split(pattern, maxsplit=1)[0]


def strip_pointer_suffixes(name: str) -> str:
    """Return a name or path without the 0x... addresses that Geant4 appends to exported names."""
    return _POINTER.sub("", name) if "0x" in name else name


class Glob:
    """A parsed glob.

    Attributes:
        scope: One of SCOPES, or "" to match every kind of name.
        pattern: The glob without its scope.
        is_path: Whether it is also matched against paths.
        is_subtree: Whether it ends with SUBTREE_SUFFIX.
        specificity: The number of characters other than * and ?. The higher takes precedence.
        end: The position after the last token.
        accepting: The positions at which a path matches.
    """

    def __init__(self, pattern: str) -> None:
        scope, colon, remainder = pattern.partition(":")
        has_scope = bool(colon) and scope in SCOPES
        self.scope = scope if has_scope else ""
        self.pattern = remainder if has_scope else pattern
        self.is_path = "/" in pattern and not has_scope
        self.is_subtree = self.is_path and pattern.endswith(SUBTREE_SUFFIX)
        self.specificity = len(re.sub(r"[*?]", "", self.pattern))
        self._tokens = _TOKEN.findall(pattern.strip("/") + "/")
        self.end = len(self._tokens)
        self.accepting = {self.end, self.end - 2} if self.is_subtree else {self.end}

    def matches_name(self, *names: str) -> bool:
        """Return whether any of `names` matches, with or without its pointer suffixes."""
        aliases = {*names, *map(strip_pointer_suffixes, names)}
        return any(map(compile_glob(self.pattern).match, aliases))

    def get_transitions(self, start: int, has_inner_slash: bool = True) -> list[tuple[int, str]]:
        """Return the transitions from position `start` that consume one name.

        Each is the next position, and the glob that the name with a trailing slash must match.
        `has_inner_slash` is whether any name contains a slash, and so may consume several.
        """
        stop = (
            self.end if has_inner_slash or start == self.end else self._tokens.index("/", start) + 1
        )
        # A name ends at a slash in the pattern, or inside a star, which then continues.
        return [
            (position + (token == "/"), "".join(self._tokens[start : position + 1]))
            for position, token in enumerate(self._tokens[start:stop], start)
            if token[0] in "*/"
        ]
