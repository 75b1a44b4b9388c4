import tensorflow as tf

from . import case, floats

CASES = [
    case("AsString", lambda x: tf.as_string(tf.expand_dims(tf.argmax(x, -1), -1)), floats(5, 12), unknown=[0]),
    case("AsString", lambda x: tf.as_string(tf.cast(tf.nn.top_k(x, 11)[1], tf.int64)), floats(2, 12), unknown=[0]),
]
