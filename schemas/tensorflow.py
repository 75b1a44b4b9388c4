"""TensorFlow's message types and op signatures, without TensorFlow."""

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Proto = Any
"""A protobuf message. The classes are made at run time, so a type checker knows nothing of their fields."""

_DATA = Path(__file__).with_name("data")


@cache
def pool() -> descriptor_pool.DescriptorPool:
    """The descriptors. They are kept out of the default pool, where TensorFlow registers the same names."""
    private = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((_DATA / "tensorflow_messages.binpb").read_bytes()).file:
        private.Add(file)
    return private


@cache
def message_class(full_name: str) -> type[Proto]:
    """The class of a message such as "tensorflow.GraphDef"."""
    return message_factory.GetMessageClass(pool().FindMessageTypeByName(full_name))


@cache
def op_defs() -> dict[str, Proto]:
    """The OpDef of every op that TensorFlow registers, by name. The result is shared: do not change it."""
    ops = message_class("tensorflow.OpList").FromString((_DATA / "tensorflow_ops.binpb").read_bytes())
    return {op.name: op for op in ops.op}
