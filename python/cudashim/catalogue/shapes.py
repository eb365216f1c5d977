"""The shapes of names that reach generated code. Anything else is refused where it comes in."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    pattern: str
    description: str

    def fits(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text, re.ASCII) is not None

    def with_choices(self) -> "Shape":
        """One or more of this shape, split by |."""
        return Shape(rf"{self.pattern}(\|{self.pattern})*", self.description)


IDENTIFIER = Shape(r"[A-Za-z_]\w{0,254}", "a C identifier")
LIBRARY_NAME = Shape(r"[A-Za-z]\w{0,63}", "a name of letters, digits and underscores")
NAME_PATTERN = Shape(r"[\w*?\[\]!-]{1,255}", "a C identifier, or a pattern such as foo*")
SONAME = Shape(r"\w[\w+.-]{0,127}\.so(\.\d+)*", "a SONAME such as libfoo.so.1")
DLL = Shape(r"\w[\w+.-]{0,127}\.dll", "the name of a DLL, such as foo64_1.dll")
DLL_PATTERN = Shape(r"\w[\w+.-]{0,127}(\.dll|\*)", "the name of a DLL, or its start and a *")
VERSION_NODE = Shape(r"([A-Za-z_][\w.]{0,127})?", "a symbol version such as FOO_1.0")
FILE_PATTERN = Shape(r"\w[\w+.-]{0,127}\*?", "a file name, which may end in *")
RELATIVE_PATH = Shape(r"\w[\w+.-]*(/\w[\w+.-]*)*", "a relative path without spaces")
FOLDER_PATTERN = Shape(r"[\w/][\w +./|*{}-]{0,254}", "a folder such as /opt/foo-*/lib")
HEADER = RELATIVE_PATH.with_choices()
DEFINITION = Shape(r"[A-Za-z_]\w*(=[\w.+-]*)?", "a macro such as FOO or FOO=1")
TYPE = Shape(r"[A-Za-z_][\w *:,()\[\]<>.]{0,254}", "a C type")
PACKAGE = Shape(r"\w[\w.-]{0,127}", "a package name")
BOUNDS = Shape(r"([<>=~!]=?[\d.*]+,?){1,4}", "bounds of a version, such as >=9,<10")
LINE = Shape(r"[^\x00-\x1f\x7f]{0,300}", "one line of at most 300 characters")


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def spelling(c_type: str) -> str:
    """One spelling for a type, so that `const char*` in a description is `const char *`."""
    words = " ".join(re.sub(r"\b_Bool\b", "bool", c_type).split())
    return re.sub(r"\s*(\*[\s*]*)", lambda stars: " " + "*" * stars[1].count("*"), words)
