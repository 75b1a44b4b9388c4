"""TFLite files built and read with LiteRT's own generated classes, so that they owe nothing to our writer."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def table(kind, **fields):
    made = getattr(fb, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def scaled(scale, zero_point=0, axis=0):
    scales = np.atleast_1d(scale).tolist()
    return table("QuantizationParameters", scale=scales, zeroPoint=[zero_point] * len(scales), quantizedDimension=axis)


class Model:
    def __init__(self):
        self.root = table("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")], metadata=[])
        self.root.signatureDefs = []

    def subgraph(self, name=None):
        return Subgraph(self, name)

    def buffer(self, data):
        self.root.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
        return len(self.root.buffers) - 1

    def metadata(self, name, data):
        self.root.metadata.append(table("Metadata", name=name, buffer=self.buffer(data)))

    def signature(self, key, subgraph, inputs, outputs):
        inputs, outputs = ([table("TensorMap", name=k, tensorIndex=v) for k, v in x.items()] for x in (inputs, outputs))
        fields = {"signatureKey": key, "subgraphIndex": subgraph.index, "inputs": inputs, "outputs": outputs}
        self.root.signatureDefs.append(table("SignatureDef", **fields))

    def packed(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"TFL3")
        return bytes(builder.Output())


class Subgraph:
    def __init__(self, model, name):
        self.model, self.index = model, len(model.root.subgraphs)
        self.table = table("SubGraph", name=name, tensors=[], inputs=[], outputs=[], operators=[])
        model.root.subgraphs.append(self.table)

    def tensor(self, shape, type="FLOAT32", **fields):
        tensors = self.table.tensors
        fields = {"name": f"t{len(tensors)}", "hasRank": True, **fields}
        tensors.append(table("Tensor", shape=list(shape), type=getattr(fb.TensorType, type), **fields))
        return len(tensors) - 1

    def input(self, shape, type="FLOAT32", **fields):
        self.table.inputs.append(self.tensor(shape, type, **fields))
        return self.table.inputs[-1]

    def constant(self, data, dtype=None, **fields):
        array = np.asarray(data, dtype or getattr(data, "dtype", np.int32))
        return self.tensor(array.shape, array.dtype.name.upper(), buffer=self.model.buffer(array.tobytes()), **fields)

    def operator(self, builtin, inputs, outputs, options=None, version=1, custom_code=None, **fields):
        number, codes = getattr(fb.BuiltinOperator, builtin), self.model.root.operatorCodes
        code = {"builtinCode": number, "deprecatedBuiltinCode": min(number, 127), "customCode": custom_code}
        codes.append(table("OperatorCode", version=version, **code))
        if options is not None:
            kind = type(options).__name__.removesuffix("T")
            union = "" if hasattr(fb.BuiltinOptions, kind) else "2"
            fields[f"builtinOptions{union}"] = options
            fields[f"builtinOptions{union}Type"] = getattr(getattr(fb, f"BuiltinOptions{union}"), kind)
        self.table.operators.append(
            table("Operator", opcodeIndex=len(codes) - 1, inputs=inputs, outputs=outputs, **fields)
        )

    def op(self, builtin, inputs, shape, options=None, type="FLOAT32", quantization=None, **fields):
        result = self.tensor(shape, type, quantization=quantization)
        self.operator(builtin, inputs, [result], options, **fields)
        return result

    def returns(self, *tensors):
        self.table.outputs = list(tensors)
        return self.model


def unpacked(data):
    return fb.ModelT.InitFromPackedBuf(data)


def plain(value):
    """Nested lists and dicts, without the fields that are empty."""
    if isinstance(value, np.ndarray | list):
        return [plain(each) for each in (value.tolist() if isinstance(value, np.ndarray) else value)]
    if hasattr(value, "Pack"):
        return {name: each for name, field in vars(value).items() if (each := plain(field)) not in (None, [], {})}
    return value


def meaning(data):
    """All that a file says, with each index replaced by what it refers to."""
    model = unpacked(data)

    def contents(index):
        buffer = model.buffers[index]
        return (
            data[buffer.offset : buffer.offset + buffer.size] if buffer.offset > 1 else bytes(plain(buffer.data) or [])
        )

    def tensor(graph, index):
        if index < 0:
            return None
        described = plain(graph.tensors[index]) | {"buffer": contents(graph.tensors[index].buffer)}
        details = described.get("quantization", {}).get("details", {})
        details.update({name: tensor(graph, details[name]) for name in ("scales", "zeroPoints") if name in details})
        return described

    def operator(graph, op):
        described = plain(op) | {"opcodeIndex": plain(model.operatorCodes[op.opcodeIndex])}
        for name in described.keys() & {"inputs", "outputs", "intermediates"}:
            described[name] = [tensor(graph, index) for index in described[name]]
        for name in ("builtinOptions", "builtinOptions2"):
            if name not in described:
                del described[f"{name}Type"]  # a table with no fields says nothing
        return described

    def subgraph(graph):
        sides = [[tensor(graph, index) for index in plain(side) or []] for side in (graph.inputs, graph.outputs)]
        return graph.name, sides, [operator(graph, op) for op in graph.operators or []]

    def signature(each):
        graph = model.subgraphs[each.subgraphIndex]
        sides = [{x.name: tensor(graph, x.tensorIndex) for x in side} for side in (each.inputs, each.outputs)]
        return each.signatureKey, graph.name, sides

    return {
        "description": model.description,
        "subgraphs": list(map(subgraph, model.subgraphs)),
        "signatures": list(map(signature, model.signatureDefs or [])),
        "metadata": {x.name: contents(x.buffer) for x in model.metadata or [] if x.name != b"min_runtime_version"},
        "external": plain([model.externalBuffers, model.externalBufferGroups]),
    }


def builtins_in(data):
    model, names = unpacked(data), {number: name for name, number in vars(fb.BuiltinOperator).items()}
    return [names[model.operatorCodes[op.opcodeIndex].builtinCode] for op in model.subgraphs[0].operators]


def answers(data, inputs, calls=1):
    """Of each call, with and without XNNPACK. Inputs are given by position, and resized to fit."""
    found = []
    for resolver in (OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
        interpreter = Interpreter(model_content=data, experimental_op_resolver_type=resolver)
        indices = [details["index"] for details in interpreter.get_input_details()]
        for index, array in zip(indices, inputs, strict=True):
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        for _ in range(calls):
            for index, array in zip(indices, inputs, strict=True):
                interpreter.set_tensor(index, array)
            interpreter.invoke()
            found += [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]
    return found
