"""Polygonal faces, named parts, shells and text encodings of mesh files."""

import struct

import numpy as np
import pytest
import trimesh

from rayloupe import engine
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import create_single_solid_gdml
from support.rays import list_boundaries

U_SHAPE = [(0, 0), (15, 0), (30, 0), (30, 30), (20, 30), (20, 10), (10, 10), (10, 30), (0, 30)]
DART = [(0, 0), (15, 20), (30, 0), (15, 30)]


def create_prism(outline, first_vertex=0):
    outline = outline[first_vertex:] + outline[:first_vertex]
    count = len(outline)
    sides = [[i, (i + 1) % count, (i + 1) % count + count, i + count] for i in range(count)]
    caps = [list(range(count))[::-1], list(range(count, 2 * count))]
    return [(x, y, z) for z in (0, 10) for x, y in outline], caps + sides


def format_rows(rows, prefix=""):
    return "".join(f"{prefix}{' '.join(map(str, row))}\n" for row in rows)


def format_obj(vertices, faces):
    relative = ([f"{index - len(vertices)}/1" for index in face] for face in faces)
    return format_rows(vertices, "v ") + format_rows(relative, "f ")


def format_off(vertices, faces):
    rows = [*vertices, *([len(face), *face, 255, 0, 0] for face in faces)]
    return f"OFF\n# comment\n{len(vertices)} {len(faces)} 0\n{format_rows(rows)}"


def format_ply(vertices, faces, encoding="ascii"):
    header = f"ply\nformat {encoding} 1.0\nelement vertex {len(vertices)}\n"
    header += format_rows("xyz", "property float ") + f"element face {len(faces)}\n"
    header += "property list uchar int vertex_indices\nproperty uchar red\nend_header\n"
    if encoding == "ascii":
        return header + format_rows([*vertices, *([len(face), *face, 7] for face in faces)])
    rows = [struct.pack(">3f", *vertex) for vertex in vertices]
    rows += [struct.pack(f">B{len(face)}iB", len(face), *face, 7) for face in faces]
    return header.encode() + b"".join(rows)


def create_box(size, x=0.0, y=0.0):
    return trimesh.creation.box(np.broadcast_to(size, 3)).apply_translation((x, y, 0))


def format_stl(mesh, name):
    body = trimesh.exchange.stl.export_stl_ascii(mesh).partition("\n")[2]
    return f"solid {name}\n{body}\n"


def get_covered_area(path):
    """Return the area in mm2 that rays along -z hit, within a 30 mm square."""
    x, y = np.mgrid[0.51:150, 0.47:150].reshape(2, -1) / 5
    traced = engine.trace(path, np.column_stack([x, y, np.full(len(x), 12)]), (0, 0, -1))
    return np.isclose(traced.distance, 2).sum() / 25


FORMATTERS = {
    "a.obj": format_obj,
    "a.off": format_off,
    "a.ply": format_ply,
    "binary.ply": lambda *prism: format_ply(*prism, "binary_big_endian"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATTERS)
@pytest.mark.parametrize(("outline", "area"), [(U_SHAPE, 700), (DART, 150)])
def test_concave_faces_cover_their_area(name, outline, area, write_file):
    for first_vertex in range(len(outline)):
        path = write_file(FORMATTERS[name](*create_prism(outline, first_vertex)), name)
        assert get_covered_area(path) == pytest.approx(area, abs=1)
        assert engine.info(path)["warnings"] == []


def test_concave_gdml_facet_covers_its_area(write_file):
    vertices, faces = create_prism(DART)
    define = "".join(
        format_element("position", name=f"v{i}", x=x, y=y, z=z)
        for i, (x, y, z) in enumerate(vertices)
    )
    facets = [
        format_element("quadrangular", **{f"vertex{n}": f"v{i}" for n, i in enumerate(face, 1)})
        for face in faces
    ]
    path = write_file(
        create_single_solid_gdml(format_element("tessellated", *facets, name="s"), define=define)
    )
    assert get_covered_area(path) == pytest.approx(150, abs=1)


@pytest.mark.parametrize("keyword", ["o", "g", "solid"])
def test_named_parts_are_separate_volumes(keyword, write_file):
    parts = {"left": create_box(100), "right": create_box(100, 60, 10)}
    if keyword == "solid":
        path = write_file("".join(format_stl(mesh, name) for name, mesh in parts.items()), "a.stl")
    else:
        texts = (
            f"{keyword} {name}\n{format_obj(box.vertices, box.faces)}"
            for name, box in parts.items()
        )
        path = write_file("".join(texts), "a.obj")
    (overlap,) = engine.overlaps(path).overlaps
    assert {overlap.a_volume, overlap.b_volume} == set(parts)
    assert overlap.depth_mm == pytest.approx(40, rel=1e-3)


@pytest.mark.parametrize("keyword", ["o", "g"])
def test_open_patches_of_one_surface_are_one_volume(keyword, write_file):
    vertices, faces = create_prism(U_SHAPE)
    patches = (f"{keyword} face{i}\n{format_obj(vertices, [face])}" for i, face in enumerate(faces))
    path = write_file("".join(patches), "a.obj")
    assert engine.info(path)["warnings"] == []
    geometry = engine.load(path)
    assert list_boundaries(geometry, (5, 5, 5), (0, 0, 1), length=9) == [(5, "world")]
    assert geometry.placed_volumes == 2


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["stl", "ply", "obj", "glb"])
@pytest.mark.parametrize(
    ("shells", "volume_count", "overlap_count"),
    [
        ([create_box(10), create_box(10, 6)], 2, 1),
        ([create_box((20, 2, 4)), create_box((2, 20, 2))], 2, 1),
        ([trimesh.creation.annulus(3, 6, 4), create_box((9, 0.5, 0.5))], 2, 1),
        ([create_box(10), create_box(4)], 1, 0),
        (
            [create_box(10), trimesh.Trimesh(create_box(4).vertices, create_box(4).faces[:, ::-1])],
            1,
            0,
        ),
        ([create_box(10), create_box(6), create_box(2)], 1, 0),
        ([create_box(10), create_box(10, 20)], 1, 0),
    ],
    ids=["shifted", "crossed", "bridge", "cavity", "inverted cavity", "island", "apart"],
)
def test_only_intersecting_shells_are_split(suffix, shells, volume_count, overlap_count, tmp_path):
    path = tmp_path / f"a.{suffix}"
    trimesh.util.concatenate(shells).export(path)
    assert engine.load(path).placed_volumes == 1 + volume_count
    assert len(engine.overlaps(path).overlaps) == overlap_count


def test_cavity_stays_empty_beside_intersecting_shells(tmp_path):
    shells = [create_box(10), create_box(2), create_box(6, 7)]
    path = tmp_path / "a.stl"
    trimesh.util.concatenate(shells).export(path)
    actual = list_boundaries(engine.load(path), (-9, 0.1, 0.2), (1, 0, 0), length=12)
    assert actual == [(4, "a"), (8, "world"), (10, "a")]


CUBE = create_box(10)
OBJ = format_obj(CUBE.vertices, CUBE.faces)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.obj", OBJ.encode("utf-8-sig")),
        ("a.obj", f"o Gehäuse\n{OBJ}".encode("latin-1")),
        ("a.obj", OBJ.replace(" ", "\t").replace("\n", " # note\r\n").encode()),
        ("a.obj", OBJ.replace("f ", "  f \\\n").encode()),
        ("a.stl", format_stl(CUBE, "Gehäuse").encode("latin-1")),
        ("a.stl", format_stl(CUBE, "vertex cube").upper().encode("utf-8-sig")),
        ("a.stl", b"solid" + CUBE.export(file_type="stl")[5:] + b"\n"),
        ("a.off", format_off(CUBE.vertices, CUBE.faces).encode("utf-8-sig")),
        ("a.ply", format_ply(CUBE.vertices, CUBE.faces).replace("\n", "\r\n").encode("utf-8-sig")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_variants_open(name, content, write_file):
    assert engine.trace(write_file(content, name), (0, 0, 0), np.eye(3)).distance.tolist() == [
        5,
        5,
        5,
    ]


@pytest.mark.parametrize(
    ("suffix", "file_type"), [("stl", "stl"), ("stl", "stl_ascii"), ("ply", "ply"), ("off", "off")]
)
def test_truncated_file_is_rejected_with_its_cause(suffix, file_type, write_file):
    content = CUBE.export(file_type=file_type)
    with pytest.raises(engine.InputError, match=f"a.{suffix}: .*truncated"):
        engine.load(write_file(content[:-80], f"a.{suffix}"))
