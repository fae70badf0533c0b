"""ROOT's TParameter<int> and TParameter<double>, which uproot can read but not write."""

import struct
from typing import Any

import uproot
from uproot.serialization import numbytes_version, string

CLASS_VERSION = 2
# By C++ type: the format of a value, ROOT's code for the type, and the checksum of the class.
VALUE_TYPES = {"int": (">i", 3, 4270151672), "double": (">d", 8, 1968899544)}
TOBJECT = struct.pack(">HII", 1, 0, 0)  # its version, unique id and bits
TOBJECT_CHECKSUM = 0x901BC02D
TOBJECT_TYPE_CODE = 66
TSTRING_TYPE_CODE = 65
TSTRING_BYTES = 24
NEW_CLASS_TAG = b"\xff\xff\xff\xff"


def _add_version(version: int, *members: bytes) -> bytes:
    content = b"".join(members)
    return bytes(numbytes_version(len(content), version)) + content


def _add_class_name(class_name: str, content: bytes) -> bytes:
    """Return `content` as the target of a pointer."""
    tagged = NEW_CLASS_TAG + class_name.encode() + b"\0" + content
    return struct.pack(">I", len(tagged) | int(uproot.const.kByteCountMask)) + tagged


def _encode_named(name: str) -> bytes:
    return _add_version(1, TOBJECT, string(name), string(""))


def _encode_element(name: str, type_name: str, code: int, size: int, checksum: int = 0) -> bytes:
    sizes = struct.pack(">9I", code, size, 0, 0, 0, checksum, 0, 0, 0)
    return _add_version(4, _encode_named(name), sizes, string(type_name))


def _encode_streamer(type_name: str) -> bytes:
    """Return the TStreamerInfo from which a reader learns the members of the class."""
    value_format, type_code, checksum = VALUE_TYPES[type_name]
    base = _encode_element("TObject", "BASE", TOBJECT_TYPE_CODE, 0, TOBJECT_CHECKSUM)
    name = _encode_element("fName", "TString", TSTRING_TYPE_CODE, TSTRING_BYTES)
    value = _encode_element("fVal", type_name, type_code, struct.calcsize(value_format))
    elements = [
        _add_class_name("TStreamerBase", _add_version(3, base, struct.pack(">i", 1))),
        _add_class_name("TStreamerString", _add_version(2, name)),
        _add_class_name("TStreamerBasicType", _add_version(2, value)),
    ]
    array = _add_version(3, TOBJECT, string(""), struct.pack(">ii", len(elements), 0), *elements)
    info = _add_version(
        9,
        _encode_named(f"TParameter<{type_name}>"),
        struct.pack(">Ii", checksum, CLASS_VERSION),
        _add_class_name("TObjArray", array),
    )
    return _add_class_name("TStreamerInfo", info) + bytes(string(""))


class Parameter(uproot.model.Model):  # type: ignore[misc]
    """A number, with the members that uproot needs to write it into a directory."""

    writable = True
    fTitle = ""

    def __init__(self, value: int | float) -> None:
        self._type_name = "int" if isinstance(value, int) else "double"
        self._value = value
        streamer = _encode_streamer(self._type_name)
        self.class_rawstreamers = [(None, streamer, self.classname, CLASS_VERSION)]

    @property
    def classname(self) -> str:
        return f"TParameter<{self._type_name}>"

    def to_writable(self) -> Any:
        return self

    def serialize(self, name: str) -> bytes:
        value = struct.pack(VALUE_TYPES[self._type_name][0], self._value)
        return _add_version(CLASS_VERSION, TOBJECT, string(name), value)
