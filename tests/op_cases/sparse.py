import numpy as np
import tensorflow as tf

from . import case, floats, integers, raw

INDICES = np.int64([[0, 1], [0, 3], [2, 0], [3, 2]])
SHUFFLED = INDICES[[2, 1, 3, 0]]
SHAPE = np.int64([5, 4])
ENTRIES = [(0, 0), (1, 0)]  # the number of entries is unknown
IDS = np.int64([[3, 1, -1], [-1, -1, -1], [2, 2, 4]])


def embed(combiner, weighted=False):
    """What a feature column makes of a batch of ids, padded with -1."""

    def function(ids):
        places = tf.where(tf.not_equal(ids, -1))
        sparse = tf.SparseTensor(places, tf.gather_nd(ids, places), tf.shape(ids, out_type=tf.int64))
        sparse = tf.sparse.reshape(sparse, [tf.shape(ids)[0], -1])
        weights = sparse.with_values(tf.cast(sparse.values, tf.float32) + 0.5) if weighted else None
        return tf.nn.safe_embedding_lookup_sparse(tf.constant(floats(5, 3)), sparse, weights, combiner)

    return function


CASES = [
    raw("SparseToDense", INDICES, floats(4), np.float32(-np.inf), output_shape=SHAPE, unknown=ENTRIES),
    raw("SparseToDense", np.int32([1, 3]), np.int32([5]), np.bool_(True), np.bool_(False), unknown=[(0, 0)]),
    raw("SparseToDense", np.int32(2), output_shape=[4], sparse_values=7, default_value=1),
    raw("SparseTensorDenseAdd", INDICES, floats(4), SHAPE, floats(5, 4), unknown=ENTRIES),
    raw("SparseTensorDenseMatMul", INDICES, floats(4), SHAPE, floats(4, 3), unknown=ENTRIES),
    raw(
        "SparseTensorDenseMatMul",
        INDICES,
        floats(4),
        SHAPE,
        floats(3, 5),
        adjoint_a=True,
        adjoint_b=True,
        unknown=ENTRIES,
    ),
    raw("SparseReshape", INDICES, SHAPE, np.int64([2, -1, 5]), unknown=[(0, 0)]),
    raw("SparseReshape", INDICES, SHAPE, new_shape=[-1], unknown=[(0, 0)]),
    raw("SparseReshape", INDICES << 18, SHAPE << 18, new_shape=[-1, 1 << 19], unknown=[(0, 0)]),
    raw("SparseReorder", SHUFFLED, floats(4), SHAPE, unknown=ENTRIES),
    raw("SparseSlice", INDICES, floats(4), SHAPE, start=[0, 1], size=[3, 9], unknown=ENTRIES),
    raw("SparseFillEmptyRows", SHUFFLED, integers(4), SHAPE, np.int32(77), unknown=ENTRIES),
    raw("SparseFillEmptyRows", INDICES[:0], floats(0), SHAPE, np.float32(1), unknown=ENTRIES),
    case("SparseFillEmptyRows", embed("mean"), IDS),
    case("SparseFillEmptyRows", embed("sqrtn", weighted=True), IDS, unknown=[0]),
    case("SparseFillEmptyRows", embed("sum"), np.full((2, 3), -1), unknown=[0]),
]
