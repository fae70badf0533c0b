"""Nodes of the placement tree, created on demand so that the copies are never all listed."""

from dataclasses import dataclass

from .geometry import Geometry


@dataclass(frozen=True)
class TreeNode:
    """One placed volume in the placement tree."""

    id: int
    path: str
    label: str  # the last component of `path`
    volume: int  # index into Geometry.volumes
    children: int  # the number of daughters


def get_root_node(geometry: Geometry) -> TreeNode:
    """Return the node of the world volume."""
    label = geometry.world_label
    return TreeNode(0, label, label, len(geometry.volumes) - 1, geometry.volumes[-1].count)


def get_child_nodes(
    geometry: Geometry, node: TreeNode, start: int = 0, stop: int | None = None
) -> list[TreeNode]:
    """Return the nodes of the daughters of `node` with indices from `start` up to `stop`."""
    page = slice(start, stop)
    id_offsets = geometry.get_id_offsets(node.volume)[page].tolist()
    labels = geometry.get_daughter_labels(node.volume)[page]
    volumes = geometry.get_daughters(node.volume)["volume"][page].tolist()
    return [
        TreeNode(
            node.id + offset, f"{node.path}/{label}", label, volume, geometry.volumes[volume].count
        )
        for offset, label, volume in zip(id_offsets, labels, volumes, strict=True)
    ]


def get_ancestry(geometry: Geometry, id: int) -> list[TreeNode]:
    """Return the nodes from the world down to, and including, the placed volume with this id."""
    nodes = [get_root_node(geometry)]
    for index in geometry.get_daughter_indices(id):
        nodes += get_child_nodes(geometry, nodes[-1], index, index + 1)
    return nodes
