from tflc.converter.ir import tf

CASES = []
# TensorFlow has no CPU kernels for most of these. See test_tpu.py.
TESTED_ELSEWHERE = [
    *(name for name in tf.records if "TPU" in name),
    *("BatchFunction", "CrossReplicaSum", "XlaConcatND", "XlaReplicaId", "XlaSplitND"),
]
