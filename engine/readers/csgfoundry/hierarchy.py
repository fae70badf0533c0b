"""The mother of each prim and instance, from the Geant4 tree that a CSGFoundry may include.

Opticks traces closed surfaces and needs no hierarchy, but volume navigation does.
"""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from .directory import FoundryDirectory

NODES_FILE = "SSim/stree/nds.npy"
INSTANCE_NODES_FILE = "SSim/stree/inst_nidx.npy"
PARENT_COLUMN = 3  # of NODES_FILE
COPY_COLUMN = 8


@dataclass(frozen=True)
class Hierarchy:
    """Mothers are prim indices."""

    prim_mothers: Array  # (P,); -1 for the world, and for the first prim of an instanced group
    instance_mothers: Array  # (I,); -1 if the instance's group is not instanced
    prim_copy_numbers: Array  # (P,)
    instance_copy_numbers: Array  # (I,)


def read_hierarchy(foundry: FoundryDirectory, instance_groups: Array) -> Hierarchy | None:
    """Return the stored hierarchy, or None if there is none. `instance_groups` has shape (I,)."""
    if not (foundry.has_file(NODES_FILE) and foundry.has_file(INSTANCE_NODES_FILE)):
        return None
    nodes = foundry.read_array(NODES_FILE)
    root_nodes = foundry.read_array(INSTANCE_NODES_FILE).ravel()  # by instance
    is_instanced = foundry.is_instanced
    prim_nodes = np.full(len(foundry.prims), -1)
    try:
        for group in range(len(foundry.groups)):
            prims = foundry.get_prim_range(group)
            if is_instanced[group]:  # the nodes of a subtree are consecutive
                first_node = root_nodes[np.argmax(instance_groups == group)]
                prim_nodes[prims] = first_node + np.arange(len(prims))
            else:
                group_nodes = foundry.read_array(f"SSim/stree/{'tri' if group else 'rem'}.npy")
                prim_nodes[prims] = group_nodes[:, 0]
        node_prims = np.full(len(nodes) + 1, -1)  # the extra entry maps the parent -1 to -1
        node_prims[prim_nodes] = np.arange(len(prim_nodes))
        prim_mothers = node_prims[nodes[prim_nodes, PARENT_COLUMN]]
        prim_mothers[foundry.first_prims[is_instanced]] = -1
        instance_nodes = np.where(
            is_instanced[instance_groups], root_nodes[: len(instance_groups)], 0
        )
        return Hierarchy(
            prim_mothers,
            node_prims[nodes[instance_nodes, PARENT_COLUMN]],
            nodes[prim_nodes, COPY_COLUMN],
            nodes[instance_nodes, COPY_COLUMN],
        )
    except (IndexError, ValueError) as error:
        raise foundry.create_error(
            NODES_FILE, f"the tree is inconsistent with prim.npy ({error})"
        ) from error
