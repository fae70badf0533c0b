"""The parser of the records.h headers, checked against the C++ compiler."""

import re
import subprocess

import pytest

from rayloupe.engine.backends import cpu
from rayloupe.engine.backends.header_parser import HeaderError, parse_header
from rayloupe.engine.backends.kernel_cache import SOURCE_DIRECTORY
from rayloupe.engine.backends.structs import compute_dtypes, get_constants, get_dtypes, load_headers


def assert_conditions_compile(conditions, precision="double"):
    lines = [f'#include "{header}"' for header in load_headers()]
    lines += [f"static_assert({condition});" for condition in conditions]
    options = [*cpu.OPTIONS, f"-DREAL={precision}", f"-I{SOURCE_DIRECTORY}", "-fsyntax-only"]
    command = [*cpu.get_compiler_command(), *options, "-"]
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def parse_dtypes(text):
    header = parse_header(text, "test.h")
    return compute_dtypes(header.structs, header.constants, "float")


@pytest.mark.parametrize("precision", ["float", "double"])
def test_struct_layouts_match_compiler(precision):
    conditions = []
    for struct, dtype in get_dtypes(precision).items():
        conditions.append(f"sizeof({struct}) == {dtype.itemsize}")
        for name, (field_dtype, offset) in dtype.fields.items():
            conditions.append(f"__builtin_offsetof({struct}, {name}) == {offset}")
            conditions.append(f"sizeof({struct}::{name}) == {field_dtype.itemsize}")
    assert_conditions_compile(conditions, precision)


def test_enum_values_match_compiler():
    assert_conditions_compile(f"{name} == {value}" for name, value in get_constants().items())


def test_headers_follow_their_includes():
    names = list(load_headers())
    for index, header in enumerate(load_headers().values()):
        assert not set(header.includes) & set(names[index:])


def test_enumerators_count_on_from_explicit_values():
    header = parse_header("enum E { A, B = 7, C,\n  D = -1, F, };  // G = 1 << 3", "test.h")
    assert header.constants == {"A": 0, "B": 7, "C": 8, "D": -1, "F": 0}


def test_array_length_may_be_an_enumerator():
    dtypes = parse_dtypes("enum Size { N = 4 }; struct S { int n; const vec3 points[N][2]; };")
    assert dtypes["S"]["points"].shape == (4, 2, 3)


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("enum E { A = 1 << 3 };", "A = 1 << 3"),
        ("enum E { A = 0x10 };", "A = 0x10"),
        ("enum E { A = 010 };", "A = 010"),
        ("enum E { A, B = A };", "B = A"),
        ("enum class E { A };", "enum class"),
        ("enum E : char { A };", "enum E : char"),
        ("struct S { int a, b; };", "int a, b;"),
        ("struct S { int a = 1; };", "int a = 1;"),
        ("struct S { int a : 3; };", "int a : 3;"),
        ("struct S { unsigned char a; };", "unsigned char a;"),
        ("struct S { int** a; };", "int** a;"),
        ("struct S { int a[2 * 3]; };", "int a[2 * 3];"),
        ("struct S { int get() { return 1; } };", "struct S"),
        ("struct S : Base { int a; };", "struct S : Base"),
        ("/* struct S { int a; }; */", "/*"),
        ("#ifdef OPTIX", "#ifdef"),
        ("constexpr int N = 3;", "constexpr"),
    ],
)
def test_unsupported_syntax_is_rejected_with_its_line(text, fragment):
    with pytest.raises(HeaderError, match=rf"test\.h:3: .*{re.escape(fragment)}"):
        parse_header(f"#pragma once\n// A comment.\n{text}\n", "test.h")


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("bool a;", "S.a: unknown type 'bool'"),
        ("void a;", "S.a: unknown type 'void'"),
        ("Missing* a;", "S.a: unknown type 'Missing'"),
        ("int a[N];", "S.a: the array length 'N' is not an enumerator"),
    ],
)
def test_unknown_name_is_rejected(field, message):
    with pytest.raises(HeaderError, match=message):
        parse_dtypes(f"struct S {{ {field} }};")
