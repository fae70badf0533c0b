"""Parsers for STL, OBJ, OFF and PLY that keep polygonal faces and named parts.

trimesh triangulates every face as a fan, which fills concave faces, and merges OBJ objects.
Each parser raises ValueError, with the cause, for a malformed file.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array

STL_HEADER_BYTES = 84
STL_FACET = np.dtype([("normal", "<f4", 3), ("vertices", "<f4", (3, 3)), ("attribute", "<u2")])
PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
PLY_TYPES |= {"float": "f4", "double": "f8"}
PLY_TYPES |= {np.dtype(code).name: code for code in (*PLY_TYPES.values(), "i8", "u8", "f2")}
PLY_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}


class MeshPart(NamedTuple):
    """The faces of one group of one object. Both names may be empty."""

    vertices: Array  # (V, 3), which several parts may share
    indices: Array  # the concatenated vertex indices of all faces
    counts: Array  # (F,), the number of vertices in each face
    object_name: str = ""
    group_name: str = ""
    object_index: int = 0


def _decode_text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def _parse_vertices(rows: Sequence[Sequence[str]]) -> Array:
    if set(map(len, rows)) - {3}:
        raise ValueError("a vertex has fewer than 3 coordinates")
    values = map(float, chain.from_iterable(rows))  # faster than NumPy's string conversion
    return np.fromiter(values, np.float64, 3 * len(rows)).reshape(-1, 3)


def _create_triangle_part(vertices: Array, name: str = "", index: int = 0) -> MeshPart:
    return MeshPart(
        vertices, np.arange(len(vertices)), np.full(len(vertices) // 3, 3), name, "", index
    )


def _parse_ascii_stl(text: str) -> list[MeshPart]:
    parts = []
    # A pattern that starts with a literal newline is searched faster than one that starts with ^.
    _, *sections = re.split(r"\n[ \t]*+(?i:solid)\b(.*)", "\n" + text.replace("\r", "\n"))
    for index, (name, body) in enumerate(zip(sections[::2], sections[1::2], strict=True)):
        facets, end, _ = body.lower().partition("endsolid")
        # About six facets share each vertex, so each distinct text is converted only once.
        rows: dict[str, int] = {}
        texts = re.findall(r"vertex\s++(\S++\s++\S++\s++\S++)", facets)
        indices = [rows.setdefault(text, len(rows)) for text in texts]
        vertices = _parse_vertices([text.split() for text in rows])[indices]
        facet_count = facets.count("endfacet")
        if len(vertices) != 3 * facet_count or facets.count("facet") != 2 * facet_count:
            cause = "a facet is not a triangle" if end else "the file is truncated"
            raise ValueError(f"{cause}: {len(vertices):,} vertices in {facet_count:,} facets")
        parts.append(_create_triangle_part(vertices, name.strip(), index))
    return parts


def parse_stl(data: bytes) -> list[MeshPart]:
    # A binary header may also start with "solid", but its facet count has a zero byte or fits.
    count = int.from_bytes(data[STL_HEADER_BYTES - 4 : STL_HEADER_BYTES], "little")
    expected_size = STL_HEADER_BYTES + count * STL_FACET.itemsize
    starts_as_text = _decode_text(data[:512]).lstrip().lower().startswith("solid")
    if len(data) != expected_size and starts_as_text and b"\0" not in data[:512]:
        return _parse_ascii_stl(_decode_text(data))
    if len(data) < expected_size:
        raise ValueError(
            f"the file is truncated: a binary STL with {count:,} triangles has "
            f"{expected_size:,} bytes, but this one has {len(data):,}"
        )
    if len(data) - expected_size >= STL_FACET.itemsize and data[expected_size:].strip(b"\0"):
        raise ValueError(f"its header declares {count:,} triangles, but more data follows them")
    facets = np.frombuffer(data, STL_FACET, count, STL_HEADER_BYTES)
    return [_create_triangle_part(facets["vertices"].astype(np.float64).reshape(-1, 3))]


class _ObjGroup(NamedTuple):
    faces: list[list[str]]  # the vertex numbers of each face
    vertex_counts: list[int]  # the number of vertices that precede each face in the file


def parse_obj(data: bytes) -> list[MeshPart]:
    text = re.sub(r"\\\r?\n", " ", _decode_text(data))  # join continued lines
    text = re.sub(r"#[^\r\n]*", "", text)
    rows = []
    groups: dict[tuple[str, str, int], _ObjGroup] = defaultdict(lambda: _ObjGroup([], []))
    key = ("", "", 0)  # object name, group name and object index
    for line in text.splitlines():
        fields = line.split()
        if not fields:
            continue
        keyword = fields[0]
        if keyword == "v":
            rows.append(fields[1:4])
        elif keyword == "f":
            del fields[0]
            if "/" in line:  # texture and normal indices follow
                fields = [field.partition("/")[0] for field in fields]
            group = groups[key]
            group.faces.append(fields)
            group.vertex_counts.append(len(rows))
        elif keyword == "o":
            key = (" ".join(fields[1:]), "", key[2] + 1)
        elif keyword == "g":
            key = (key[0], " ".join(fields[1:]), key[2])
    vertices = _parse_vertices(rows)
    parts = []
    for key, (faces, vertex_counts) in groups.items():
        counts = np.fromiter(map(len, faces), np.int64, len(faces))
        # A number counts from 1, or back from the most recent vertex if it is negative.
        numbers = np.fromiter(map(int, chain.from_iterable(faces)), np.int64)
        indices = np.where(numbers < 0, numbers + np.repeat(vertex_counts, counts), numbers - 1)
        parts.append(MeshPart(vertices, indices, counts, *key))
    return parts


def _read_rows(rows: Iterator[list[str]], count: int, name: str) -> list[list[str]]:
    selected_rows = list(islice(rows, count))
    if len(selected_rows) < count:
        raise ValueError(
            f"the file is truncated: it has {len(selected_rows):,} of {count:,} {name}"
        )
    return selected_rows


def parse_off(data: bytes) -> list[MeshPart]:
    lines = (line.partition("#")[0].strip() for line in _decode_text(data).splitlines())
    rows = filter(None, (re.sub(r"^(ST)?C?N?OFF", "", line).split() for line in lines))
    vertex_count, face_count, *_ = map(int, _read_rows(rows, 1, "header lines")[0])
    vertices = _parse_vertices([row[:3] for row in _read_rows(rows, vertex_count, "vertices")])
    faces = _read_rows(rows, face_count, "faces")
    counts = np.array([row[0] for row in faces], np.int64)
    indices = [index for row in faces for index in row[1 : 1 + int(row[0])]]  # a colour may follow
    if len(indices) != counts.sum():
        raise ValueError("a face has fewer vertex indices than it declares")
    return [MeshPart(vertices, np.array(indices, np.int64), counts)]


class _PlyProperty(NamedTuple):
    name: str
    value_type: str
    count_type: str  # empty unless the property is a list


class _PlyColumn(NamedTuple):
    values: Array  # of all rows, concatenated
    counts: Array  # the number of values in each row


class _PlyBody:
    """The data after a PLY header. Text is converted to float64 values, and read as binary."""

    def __init__(self, data: bytes, byte_order: str) -> None:
        self._data = data if byte_order else np.array(data.split(), np.float64).tobytes()
        self._byte_order = byte_order
        self._offset = 0

    def _get_dtype(self, code: str) -> np.dtype[Any]:
        return np.dtype(self._byte_order + code if self._byte_order else np.float64)

    def _read_values(self, dtype: np.dtype[Any], count: int) -> Array:
        start = self._offset
        self._offset += count * dtype.itemsize
        if count < 0 or self._offset > len(self._data):
            raise ValueError("the file is truncated: it has less data than its header declares")
        return np.frombuffer(self._data, dtype, count, start)

    def _read_row(self, properties: list[_PlyProperty]) -> list[Array]:
        row = []
        for _, value_type, count_type in properties:
            count = self._read_values(self._get_dtype(count_type), 1)[0] if count_type else 1
            row.append(self._read_values(self._get_dtype(value_type), int(count)))
        return row

    def read_element(self, properties: list[_PlyProperty], row_count: int) -> dict[str, _PlyColumn]:
        """Read `row_count` rows, and return the column of each property by name."""
        if not (row_count and properties):
            return {}
        start = self._offset
        columns = self._read_uniform_rows(properties, row_count)
        if columns is not None:
            return columns
        self._offset = start
        rows = [self._read_row(properties) for _ in range(row_count)]
        return {
            field.name: _PlyColumn(np.concatenate(cells), np.array(list(map(len, cells))))
            for field, cells in zip(properties, zip(*rows, strict=True), strict=True)
        }

    def _read_uniform_rows(
        self, properties: list[_PlyProperty], row_count: int
    ) -> dict[str, _PlyColumn] | None:
        """Read all rows as one array, or return None unless all have the first row's layout."""
        start = self._offset
        counts = dict(zip(properties, map(len, self._read_row(properties)), strict=True))
        self._offset = start
        layout: list[Any] = []
        for field, count in counts.items():
            if field.count_type:
                layout.append((f"{field.name} count", self._get_dtype(field.count_type)))
            layout.append((field.name, self._get_dtype(field.value_type), (count,)))
        dtype = np.dtype(layout)
        if start + row_count * dtype.itemsize > len(self._data):
            return None
        table = self._read_values(dtype, row_count)
        columns = {}
        for field, count in counts.items():
            if field.count_type and (table[f"{field.name} count"] != count).any():
                return None
            row_counts = np.broadcast_to(count, row_count)
            columns[field.name] = _PlyColumn(table[field.name].ravel(), row_counts)
        return columns


def parse_ply(data: bytes) -> list[MeshPart]:
    header_end = re.search(rb"(?m)^end_header[ \t]*\r?\n", data)
    if header_end is None:
        raise ValueError("it has no PLY header that ends with end_header")
    elements: dict[str, tuple[list[_PlyProperty], int]] = {}
    properties: list[_PlyProperty] = []
    byte_order = ""
    for line in _decode_text(data[: header_end.start()]).splitlines():
        match line.split():
            case ["format", encoding, *_] if encoding in PLY_BYTE_ORDERS:
                byte_order = PLY_BYTE_ORDERS[encoding]
            case ["element", name, count]:
                properties = []
                elements[name] = (properties, int(count))
            case ["property", "list", count, value, name] if {count, value} <= PLY_TYPES.keys():
                properties.append(_PlyProperty(name, PLY_TYPES[value], PLY_TYPES[count]))
            case ["property", value, name] if value in PLY_TYPES:
                properties.append(_PlyProperty(name, PLY_TYPES[value], ""))
            case ["format" | "element" | "property", *_]:
                raise ValueError(f"invalid header line {line[:80]!r}")
    body = _PlyBody(data[header_end.end() :], byte_order)
    tables = {name: body.read_element(*layout) for name, layout in elements.items()}
    vertex_table = tables.get("vertex", {})
    face_table = tables.get("face", {})
    faces = face_table.get("vertex_indices") or face_table.get("vertex_index")
    if faces is None or not vertex_table.keys() >= set("xyz"):
        raise ValueError("it needs vertex elements with x, y and z, and faces with vertex_indices")
    vertices = np.column_stack([vertex_table[axis].values for axis in "xyz"]).astype(np.float64)
    return [MeshPart(vertices, faces.values.astype(np.int64), faces.counts)]


PARSERS = {".stl": parse_stl, ".obj": parse_obj, ".off": parse_off, ".ply": parse_ply}
