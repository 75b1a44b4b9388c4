"""TensorFlow's MLIR parser and flatbuffer exporter, as oracles for both writers."""

import io
from collections import Counter

import numpy as np
from ai_edge_litert import schema_py_generated as generated
from tflc.converter.formats.mlir import to_text
from tflc.converter.formats.tflite import write_tflite
from tflc.schemas.tflite import enum_names

# It concerns only quantized int16 sums, but upstream clears it on all.
_UNREAD_OPTION = "potScaleInt16"


def tflite_bytes(module, **options):
    file = io.BytesIO()
    write_tflite(module, file, **options)
    return file.getvalue()


def unpack(model):
    """A flatbuffer as the objects of LiteRT's generated schema."""
    return generated.ModelT.InitFromPackedBuf(model)


def behind(model, offset, size):
    """Data that lies behind the flatbuffer, where `exported` puts constants and custom options."""
    return model[offset : offset + size]


def reprinted(text):
    """Text in the tf dialect, once upstream has parsed, verified and printed it."""
    import tensorflow as tf

    return tf.mlir.experimental.run_pass_pipeline(text, "", show_debug_info=True)


def exported(text):
    """The flatbuffer that upstream makes of text in the tfl dialect."""
    import tensorflow  # noqa: F401 (loads the libraries that the next import links to)
    from tensorflow.compiler.mlir.lite.python import _pywrap_converter_api as api

    model = api.MlirToFlatBuffer(text)
    assert model, "upstream refused the text; its reasons are on standard error"
    return model


def imported(model):
    """The text that upstream makes of a flatbuffer."""
    import tensorflow  # noqa: F401 (loads the libraries that the next import links to)
    from tensorflow.compiler.mlir.lite.python import _pywrap_converter_api as api

    text = api.FlatBufferToMlir(model, False)
    assert text, "upstream refused the flatbuffer; its reasons are on standard error"
    return text


def metadata(model):
    return {entry.name.decode(): bytes(model.buffers[entry.buffer].data) for entry in model.metadata}


def builtin_name(code):
    return enum_names("BuiltinOperator")[max(code.builtinCode, code.deprecatedBuiltinCode)]


def op_versions(model):
    """The highest version of each op, which is all that upstream keeps."""
    codes = sorted(model.operatorCodes or [], key=lambda code: code.version)
    return {code.customCode or builtin_name(code): code.version for code in codes}


def _operators(model):
    """Each operator's name, operand count and the options that are not at their defaults."""
    found = Counter()
    for subgraph in model.subgraphs:
        for operator in subgraph.operators or []:
            options = operator.builtinOptions or operator.builtinOptions2
            defaults = vars(type(options)()) if options else {}
            chosen = {name: np.asarray(getattr(options, name)).tolist() for name in defaults}
            settings = {
                name: value
                for name, value in chosen.items()
                if value not in (defaults[name], [], b"") and name != _UNREAD_OPTION and "Subgraph" not in name
            }
            found[builtin_name(model.operatorCodes[operator.opcodeIndex]), len(operator.inputs), str(settings)] += 1
    return found


def check_against_upstream(module):
    """Check that upstream exports our MLIR to the operators, options and versions of our flatbuffer.

    Returns upstream's flatbuffer, for the caller to run.
    """
    flatbuffer = exported(to_text(module))
    ours, theirs = unpack(tflite_bytes(module)), unpack(flatbuffer)
    for read in (_operators, op_versions, lambda model: metadata(model)["min_runtime_version"]):
        assert read(ours) == read(theirs), f"we write {read(ours)}, and upstream {read(theirs)}"
    return flatbuffer
