from . import floats, integers, raw

CASES = [
    *[raw(op, floats(3, 7, low=-9, high=9)) for op in ["Relu", "Relu6", "Tanh", "Sigmoid", "Elu"]],
    *[raw(op, integers(3, 7)) for op in ["Relu", "Relu6"]],
    *[raw("LeakyRelu", floats(3, 7), alpha=alpha) for alpha in (0.1, -0.5, 2.0)],
    *[raw(op, floats(2, 3, 7, low=-9, high=9)) for op in ["Softmax", "LogSoftmax"]],
    *[raw(op, floats(3, 7, low=-9, high=9)) for op in ["Selu", "Softplus", "Softsign"]],
]
