"""LightGBM's trees as one ONNX graph, so that serving needs no LightGBM."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

MACHINE_LEARNING = "ai.onnx.ml"


def trees_graph(trees: Mapping[int, Sequence[Any]], features: int, outputs: int) -> ModelProto:
    """From "features" (row, feature) to "outputs" (row, output).

    `trees` holds, by output, the "tree_info" of `Booster.dump_model`.
    """
    fields: dict[str, list[Any]] = defaultdict(list)
    every = [(output, tree["tree_structure"]) for output, some in trees.items() for tree in some]
    for number, (output, root) in enumerate(every):
        nodes = [root]
        for place, node in enumerate(nodes):  # children join the list as it is walked
            is_leaf = "leaf_value" in node
            for name, value in (_LEAF if is_leaf else _split(node, len(nodes))).items():
                fields[f"nodes_{name}"].append(value)
            fields["nodes_treeids"].append(number)
            fields["nodes_nodeids"].append(place)
            if is_leaf:
                leaf = {"treeids": number, "nodeids": place, "ids": output}
                for name, value in (leaf | {"weights": float(node["leaf_value"])}).items():
                    fields[f"target_{name}"].append(value)
            else:
                nodes += [node["left_child"], node["right_child"]]
    ensemble = helper.make_node(
        "TreeEnsembleRegressor",
        ["features"],
        ["outputs"],
        domain=MACHINE_LEARNING,
        n_targets=outputs,
        **fields,  # type: ignore[arg-type]
    )
    given, found = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["row", width])]
        for name, width in (("features", features), ("outputs", outputs))
    )
    versions = [helper.make_opsetid("", 20), helper.make_opsetid(MACHINE_LEARNING, 3)]
    graph = helper.make_graph([ensemble], "trees", given, found)
    return helper.make_model(graph, opset_imports=versions, ir_version=9)


_LEAF = {
    "modes": "LEAF",
    "featureids": 0,
    "values": 0.0,
    "truenodeids": 0,
    "falsenodeids": 0,
    "missing_value_tracks_true": 0,
}


def _split(node: Any, left: int) -> dict[str, Any]:
    # The features are float32, so the largest float32 up to a threshold splits them as it does.
    threshold = np.clip(node["threshold"], -1e38, 1e38)
    rounded = np.float32(threshold)
    rounded = rounded if rounded <= threshold else np.nextafter(rounded, np.float32(-np.inf))
    # Where training saw no NaN, LightGBM reads one as 0.
    missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
    return {
        "modes": "BRANCH_LEQ",
        "featureids": node["split_feature"],
        "values": float(rounded),
        "truenodeids": left,
        "falsenodeids": left + 1,
        "missing_value_tracks_true": int(missing_left),
    }
