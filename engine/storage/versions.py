"""The version check that every stored format shares."""

from ..core.errors import InputError


class FormatVersionError(InputError):
    """The file declares a format version that this release cannot read."""


def check_format_version(source: object, format_name: str, version: object, latest: int) -> int:
    """Return `version`, as read from `source`, if it is an integer from 1 to `latest`."""
    if type(version) is not int or version < 1:
        raise FormatVersionError(
            f'{source}: the {format_name} "version" must be an integer >= 1, got {version!r:.40}'
        )
    if version > latest:
        raise FormatVersionError(
            f"{source}: {format_name} format version {version} is from a newer rayloupe; "
            f"this one reads up to version {latest}"
        )
    return version
