"""The key under which a model stores a graph's gate result. No name that the rewriter chooses is part of it."""

from onnx import ModelProto, NodeProto, TensorProto

from edgecervix.formats import graphs


def stored_key(variant: ModelProto, original: ModelProto, rewriting: int) -> str:
    return graphs.graph_hash(variant, _first_names(variant, original) if rewriting == 1 else None)


def _first_names(variant: ModelProto, original: ModelProto) -> dict[str, str]:
    """Rewriting 1 hashed the tensors' names. These are its names, worked out from the graph's structure."""
    kept = {node.name: node for node in original.graph.node}
    makers = {name: node for node in variant.graph.node if node.name not in kept for name in node.output}
    stored = {tensor.name for tensor in variant.graph.initializer}
    names: dict[str, str] = {}

    def name_parameters(node: NodeProto, base: str) -> None:
        names.update(zip(node.input[1:], (f"{base}/scale", f"{base}/zero"), strict=True))

    def name_operand(tensor: str, base: str, as_weight: str) -> str:
        """Follows the nodes that were added back to a constant or to an original node's result."""
        if (node := makers.get(tensor)) is None:
            names[tensor] = base
        elif node.op_type == "Cast":
            names[tensor] = name_operand(node.input[0], base, as_weight)
        elif node.op_type == "QuantizeLinear":
            name_operand(node.input[0], base, as_weight)
            name_parameters(node, base)
            names[tensor] = f"{base}/quantised"
        elif node.input[0] in stored:
            name_parameters(node, as_weight)
            names[node.input[0]], names[tensor] = f"{as_weight}/quantised", as_weight
        else:
            name_operand(node.input[0], base, as_weight)
            names[tensor] = f"{base}/dequantised"
        return names[tensor]

    for node in variant.graph.node:
        if was := kept.get(node.name):
            names.update(zip(node.output, was.output, strict=True))
            for place, (tensor, base) in enumerate(zip(node.input, was.input, strict=True)):
                name_operand(tensor, base, f"{node.name}/{'bias' if place == 2 else 'weight'}")
    for output in variant.graph.output:
        name_operand(output.name, output.name, "")
    types = graphs.tensor_types(variant)
    return {tensor: name + "/half" * (types.get(tensor) == TensorProto.FLOAT16) for tensor, name in names.items()}
