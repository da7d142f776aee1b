"""Models broken on purpose."""

from pathlib import Path

import onnx

from edgecervix.engines.packaging import new_model
from edgecervix.formats import graphs

RELEASED = Path(__file__).parents[1] / "released"


def model_of(graph, name="planted"):
    return new_model(graph, Path(name), name=name, method="edgenet", tells_other_scenes=True, ancestry=[])


def changed(graph, change):
    values = {name: value.copy() for name, value in graphs.constants(graph).items()}
    change(values)
    return graphs.rebuilt(graph, graph.graph.node, values)


def with_huge_activations(model, factor, channels):
    """The same function, with some channels between two convolutions `factor` times larger.

    Returns the graph and the convolution that reads those channels.
    """
    graph = onnx.load_from_string(model.graph)
    makers = {node.output[0]: node for node in graph.graph.node if node.op_type == "Conv"}
    reader = next(
        node
        for node in makers.values()
        if node.input[0] in makers and graphs.attribute(makers[node.input[0]], "group") > 1
    )

    def plant(values):
        for name in makers[reader.input[0]].input[1:]:
            values[name][channels] *= factor
        values[reader.input[1]][:, channels] /= factor

    return changed(graph, plant), reader.name
