"""Turns a spec's names into names that CUDA code can use."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable

# C++'s keywords that Python allows as names, and what every kernel file already sees.
_RESERVED = frozenset(
    [
        "alignas",
        "alignof",
        "and_eq",
        "asm",
        "auto",
        "bitand",
        "bitor",
        "bool",
        "case",
        "catch",
        "char",
        "char8_t",
        "char16_t",
        "char32_t",
        "compl",
        "concept",
        "const",
        "const_cast",
        "consteval",
        "constexpr",
        "constinit",
        "co_await",
        "co_return",
        "co_yield",
        "decltype",
        "default",
        "delete",
        "do",
        "double",
        "dynamic_cast",
        "enum",
        "explicit",
        "export",
        "extern",
        "false",
        "float",
        "friend",
        "goto",
        "inline",
        "int",
        "long",
        "mutable",
        "namespace",
        "new",
        "noexcept",
        "not_eq",
        "nullptr",
        "operator",
        "or_eq",
        "private",
        "protected",
        "public",
        "register",
        "reinterpret_cast",
        "requires",
        "short",
        "signed",
        "sizeof",
        "static",
        "static_assert",
        "static_cast",
        "struct",
        "switch",
        "template",
        "this",
        "thread_local",
        "throw",
        "true",
        "typedef",
        "typeid",
        "typename",
        "typeof",
        "union",
        "unsigned",
        "using",
        "virtual",
        "void",
        "volatile",
        "wchar_t",
        "xor",
        "xor_eq",
        "workspace",
        "threadIdx",
        "blockIdx",
        "blockDim",
        "gridDim",
        "warpSize",
        "f16",
        "bf16",
        "size_t",
        "SM_COUNT",
        "INFINITY",
        "NAN",
        "FLT_MAX",
        "NULL",
        "EOF",
        "linux",
        "unix",
        "errno",
    ]
)


def ascii_name(name: str) -> str:
    """Drops accents, and spells out Greek letters."""
    letters = []
    for letter in unicodedata.normalize("NFKD", name.replace("ß", "ss")):
        words = unicodedata.name(letter, "").split()
        if letter.isascii():
            letters.append(letter)
        elif words[:1] == ["GREEK"]:
            word = words[-1].lower().replace("lamda", "lambda")
            letters.append(word.capitalize() if letter.isupper() else word)
        elif not unicodedata.combining(letter):
            letters.append(f"u{ord(letter):04x}")
    return "".join(letters)


def code_names(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """A distinct name for each. One that is fit for use stays as it is."""
    listed, refused = list(names), _RESERVED | set(taken)
    chosen = {name: name for name in listed if name.isascii() and name not in refused}
    for name in listed:
        if name not in chosen:
            candidate = ascii_name(name)
            while candidate in refused or candidate in chosen.values():
                candidate += "1" if candidate.endswith("_") else "_"
            chosen[name] = candidate
    return chosen
