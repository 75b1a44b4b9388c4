"""Ways to damage a file: in its bytes, and in its structure, so that it still parses and reaches the passes."""

import re
import struct

import flatbuffers
import google_crc32c
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from google.protobuf import text_format
from tflc.converter.formats.tensorflow.table import masked, read_table
from tflc.schemas.tensorflow import message_class

INTEGERS = (0, 0, -1, -1, 1, 2, 3, 5, 7, -2, -7, 33, 1000, 65536, 10**6, 10**9, 2**31 - 1, -(2**31), 2**40, 2**63 - 1)
FLOATS = (0.0, -1.0, 0.5, 1e-40, 1e30, float("inf"), float("nan"))
TEXTS = ("", "x", "^", ":", "x:9", "a:b:7", "../up", "/", "SAME", "EXPLICIT", "NCHW", 'a"$(b)\n\x1b[0m<i>', "\0", "é")
_INDEX_TYPES = {3: np.int32, 9: np.int64}  # by TensorFlow's numbers


def of_bytes(data, random):
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 1, 2, 5))):
        start, other, size = random.randrange(len(data) + 1), random.randrange(len(data) + 1), random.randint(1, 16)
        match random.randrange(10):
            case 0:
                del data[start:]
            case 1:
                del data[start : start + size]
            case 2:
                data[start : start + size] = data[other : other + size]
            case 3:
                data[start & ~3 : (start & ~3) + 4] = struct.pack("<I", random.choice(INTEGERS) % 2**32)
            case _ if start < len(data):
                data[start] ^= 1 << random.randrange(8)
    return bytes(data)


def _edit_list(items, random):
    """Drop, repeat or swap items of a list, be it Python's or protobuf's."""
    values, index = list(items), random.randrange(len(items) or 1)
    kept = random.choice(
        [[], values[:index] + values[index + 1 :], values + values[index : index + 1], values[::-1], values[:1] * 40]
    )
    del items[:]
    items.extend(kept)


def _fields(message):
    """Every field that is set, at any depth, with its message."""
    for field, value in message.ListFields():
        yield message, field
        if field.message_type and field.message_type.GetOptions().map_entry:
            value = [value[key] for key in sorted(value)]
        for child in (value if field.is_repeated else [value]) if field.message_type else ():
            if hasattr(child, "ListFields"):
                yield from _fields(child)


def _scalar(field, random, names):
    if field.type == field.TYPE_ENUM:
        return random.choice(field.enum_type.values[:24]).number
    if field.type in (field.TYPE_STRING, field.TYPE_BYTES):
        text = random.choice(random.choice([TEXTS, names or TEXTS]))
        return text if field.type == field.TYPE_STRING else text.encode()
    if field.type == field.TYPE_BOOL:
        return random.random() < 0.5
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return random.choice(FLOATS)
    limit = 2**63 if field.cpp_type in (field.CPPTYPE_INT64, field.CPPTYPE_UINT64) else 2**31
    is_signed = field.cpp_type in (field.CPPTYPE_INT32, field.CPPTYPE_INT64)
    return random.choice([number for number in INTEGERS if -limit * is_signed <= number < limit])


def _edit_field(root, random, names=()):
    if not (fields := list(_fields(root))):
        return
    message, field = random.choice(fields)
    value = getattr(message, field.name)
    if field.name == "tensor_content" and message.dtype in _INDEX_TYPES and len(value) % 8 == 0:
        numbers = np.frombuffer(value, _INDEX_TYPES[message.dtype]).copy()
        numbers[random.randrange(len(numbers))] = np.int64(random.choice(INTEGERS)).astype(numbers.dtype)
        message.tensor_content = numbers.tobytes()
    elif not field.is_repeated:
        if field.message_type:
            message.ClearField(field.name)
        else:
            setattr(message, field.name, _scalar(field, random, names))
    elif hasattr(value, "keys"):
        del value[random.choice(sorted(value))]
    elif field.message_type or not value or random.random() < 0.3:
        _edit_list(value, random)
    else:
        value[random.randrange(len(value))] = _scalar(field, random, names)


def _edit_node(nodes, random, names):
    node = random.choice(nodes)
    # The types of a node are checked first, so most edits leave them alone.
    settings = [
        value for each in nodes for _, value in sorted(each.attr.items()) if value.WhichOneof("value") != "type"
    ]
    match random.randrange(10):
        case 0 if node.input:
            node.input[random.randrange(len(node.input))] = random.choice(names)
        case 1:
            node.op = random.choice([each.op for each in nodes] + names[-2:])
        case 2:
            _edit_field(node, random, names)
        case _ if settings:
            setting = random.choice(settings)
            kind = setting.WhichOneof("value")
            _edit_field(getattr(setting, kind) if kind in ("tensor", "shape", "list") else setting, random, names)


def _freeze_inputs(nodes, random):
    """So that the folder gets its share."""
    for node in nodes:
        sizes = [{"size": abs(dim.size)} for dim in node.attr["shape"].shape.dim] if node.op == "Placeholder" else None
        if sizes is not None and random.random() < 0.8:
            node.op = "Const"
            del node.attr["shape"]
            tensor, number = node.attr["value"].tensor, random.choice(INTEGERS[:16])
            values = {"float_val": [number], "int_val": [number], "int64_val": [number]}
            tensor.MergeFrom(type(tensor)(dtype=node.attr["dtype"].type, tensor_shape={"dim": sizes}, **values))


def of_graph(data, random, kind="GraphDef", as_text=False):
    message = message_class(f"tensorflow.{kind}")()
    text_format.Parse(data, message) if as_text else message.ParseFromString(data)
    holder = message.meta_graphs[0] if kind == "SavedModel" else message
    graph = holder if kind == "GraphDef" else holder.graph_def
    if kind == "GraphDef" and random.random() < 0.25:
        _freeze_inputs(graph.node, random)
    for _ in range(random.choice((1, 1, 2, 3))):
        functions = graph.library.function
        nodes = random.choice([graph.node, *(function.node_def for function in functions)])
        if nodes and random.random() < (0.9 if kind == "GraphDef" else 0.6):
            _edit_node(nodes, random, [each.name for each in nodes] + [each.signature.name for each in functions])
        else:
            part = random.choice([message, *(holder.signature_def.values() if holder is not graph else ())])
            _edit_field(part, random, [each.name for each in graph.node] + [f.signature.name for f in functions])
    return text_format.MessageToString(message).encode() if as_text else message.SerializeToString(deterministic=True)


def of_text(data, random):
    """Other numbers in the attributes and constants of MLIR text, whose types then still agree."""
    numbers = list(re.finditer(rb"(?:= |dense<|\[|, )(-?\d+)(?=[ ,>\]])", data))
    if not numbers:
        return of_bytes(data, random)
    number = random.choice(numbers)
    return data[: number.start(1)] + b"%d" % random.choice(INTEGERS) + data[number.end(1) :]


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def table_block(entries):
    rows = [b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in entries]
    return b"".join(rows) + struct.pack("<II", 0, 1)


def checkpoint_index(data_block, compression=0):
    """An index whose checksums are right, whatever its one block holds."""

    def sealed(block, compression=0):
        block += bytes([compression])
        return block + struct.pack("<I", masked(google_crc32c.value(block)))

    data = sealed(data_block, compression)
    index = table_block([(b"\xff", b"\0" + varint(len(data_block)))])
    footer = (b"\0\0" + varint(len(data)) + varint(len(index))).ljust(40, b"\0")
    return data + sealed(index) + footer + bytes.fromhex("57fb808b247547db")


def of_checkpoint_index(data, random):
    entries = read_table(data)
    key = random.choice(list(entries))
    entry = message_class(f"tensorflow.Bundle{'Entry' if key else 'Header'}Proto").FromString(entries[key])
    _edit_field(entry, random)
    entries[key] = entry.SerializeToString() if random.random() < 0.8 else random.choice(list(entries.values()))
    block = table_block(entries.items())
    return checkpoint_index(block if random.random() < 0.8 else of_bytes(block, random))


def _slots(table):
    """Every field of a flatbuffer's tables that has a value, with its table."""
    for name, value in vars(table).items():
        if value is not None and not name.endswith("OptionsType"):
            yield table, name
        for child in value if isinstance(value, list) else [value]:
            if hasattr(child, "Pack"):
                yield from _slots(child)


def _edit_slot(table, name, random):
    value = getattr(table, name)
    if name == "data" and len(value) % 4 == 0:
        value = value.view(np.int32)
    if isinstance(value, np.ndarray):
        items, dtype = value.tolist(), value.dtype
        if items and random.random() < 0.7:
            items[random.randrange(len(items))] = random.choice(FLOATS if dtype.kind == "f" else INTEGERS)
        else:
            _edit_list(items, random)
        value = np.array(items).astype(dtype).view(getattr(table, name).dtype)
    elif isinstance(value, list):
        _edit_list(value, random)
    elif isinstance(value, bool):
        value = not value
    elif isinstance(value, int):
        value = random.choice([random.choice(INTEGERS), random.randrange(20), random.randrange(160)])
    elif isinstance(value, float):
        value = random.choice(FLOATS)
    else:
        value = random.choice(TEXTS).encode() if isinstance(value, bytes) else None
    setattr(table, name, value)


def of_tflite(data, random):
    while True:
        model, builder = schema.ModelT.InitFromPackedBuf(data), flatbuffers.Builder()
        operators = [operator for subgraph in model.subgraphs for operator in subgraph.operators or ()]
        for _ in range(random.choice((1, 1, 2, 3))):
            root = random.choice([model, model, random.choice(operators or [model])])
            _edit_slot(*random.choice(list(_slots(root))), random)
        try:
            builder.Finish(model.Pack(builder), b"TFL3")
        except TypeError:  # the number does not fit its field
            continue
        return bytes(builder.Output())
