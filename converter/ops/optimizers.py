"""Optimizers' steps, for training on the device. Each formula returns the new weights, then the new slots."""

from __future__ import annotations

from typing import TypeAlias

from ..ir import Op
from .state import formula
from .tf_terms import Term

Terms: TypeAlias = tuple[Term, ...]


def _decayed(average: Term, sample: Term, decay: Term) -> Term:
    return average + (sample - average) * (1 - decay)


@formula("ResourceApplyGradientDescent")
def _gradient_descent(op: Op, var: Term, lr: Term, grad: Term) -> Term:
    return var - grad * lr


@formula("ResourceApplyMomentum")
def _momentum(op: Op, var: Term, accum: Term, lr: Term, grad: Term, momentum: Term) -> Terms:
    accum = accum * momentum + grad
    return var - (grad + accum * momentum if op.attrs["use_nesterov"] else accum) * lr, accum


@formula("ResourceApplyKerasMomentum")
def _keras_momentum(op: Op, var: Term, accum: Term, lr: Term, grad: Term, momentum: Term) -> Terms:
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if op.attrs["use_nesterov"] else accum), accum


@formula("ResourceApplyAdagradV2")
def _adagrad_v2(op: Op, var: Term, accum: Term, lr: Term, epsilon: Term, grad: Term) -> Terms:
    accum = accum + grad * grad if op.attrs["update_slots"] else accum
    return var - grad * lr / (accum.sqrt() + epsilon), accum


@formula("ResourceApplyAdagrad")
def _adagrad(op: Op, var: Term, accum: Term, lr: Term, grad: Term) -> Terms:
    return _adagrad_v2(op, var, accum, lr, var.like(0), grad)


@formula("ResourceApplyAdadelta")
def _adadelta(op: Op, var: Term, accum: Term, steps: Term, lr: Term, rho: Term, epsilon: Term, grad: Term) -> Terms:
    accum = _decayed(accum, grad * grad, rho)
    step = (steps + epsilon).sqrt() / (accum + epsilon).sqrt() * grad
    return var - step * lr, accum, _decayed(steps, step * step, rho)


@formula("ResourceApplyProximalGradientDescent")
def _proximal_descent(op: Op, var: Term, lr: Term, l1: Term, l2: Term, grad: Term) -> Term:
    moved = var - grad * lr
    return moved.sign() * (moved.abs() - lr * l1).maximum(0) / (1 + l2 * lr)


@formula("ResourceApplyProximalAdagrad")
def _proximal_adagrad(op: Op, var: Term, accum: Term, lr: Term, l1: Term, l2: Term, grad: Term) -> Terms:
    accum = accum + grad * grad
    return _proximal_descent(op, var, lr / accum.sqrt(), l1, l2, grad), accum


def _adam_moments(m: Term, v: Term, *operands: Term) -> Terms:
    """The new moments, and the learning rate that is corrected for their bias."""
    beta1_power, beta2_power, lr, beta1, beta2, _, grad = operands
    rate = lr * (1 - beta2_power).sqrt() / (1 - beta1_power)
    return _decayed(m, grad, beta1), _decayed(v, grad * grad, beta2), rate


@formula("ResourceApplyAdam")
def _adam(op: Op, var: Term, m: Term, v: Term, *operands: Term) -> Terms:
    *_, beta1, _, epsilon, grad = operands
    m, v, rate = _adam_moments(m, v, *operands)
    direction = _decayed(m, grad, beta1) if op.attrs["use_nesterov"] else m
    return var - direction * rate / (v.sqrt() + epsilon), m, v


@formula("ResourceApplyAdamWithAmsgrad")
def _amsgrad(op: Op, var: Term, m: Term, v: Term, peak: Term, *operands: Term) -> Terms:
    *_, epsilon, _ = operands
    m, v, rate = _adam_moments(m, v, *operands)
    peak = peak.maximum(v)
    return var - m * rate / (peak.sqrt() + epsilon), m, v, peak


@formula("ResourceApplyAdaMax")
def _adamax(op: Op, var: Term, m: Term, v: Term, *operands: Term) -> Terms:
    beta1_power, lr, beta1, beta2, epsilon, grad = operands
    m, v = _decayed(m, grad, beta1), (v * beta2).maximum(grad.abs())
    return var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v


@formula("ResourceApplyRMSProp")
def _rms_prop(op: Op, var: Term, square: Term, step: Term, *operands: Term) -> Terms:
    lr, rho, momentum, epsilon, grad = operands
    square = _decayed(square, grad * grad, rho)
    step = step * momentum + grad * lr / (square + epsilon).sqrt()
    return var - step, square, step


@formula("ResourceApplyCenteredRMSProp")
def _centered_rms_prop(op: Op, var: Term, mean: Term, square: Term, step: Term, *operands: Term) -> Terms:
    lr, rho, momentum, epsilon, grad = operands
    mean, square = _decayed(mean, grad, rho), _decayed(square, grad * grad, rho)
    step = step * momentum + grad * lr / (square - mean * mean + epsilon).sqrt()
    return var - step, mean, square, step


@formula("ResourceApplyFtrlV2")
def _ftrl_v2(op: Op, var: Term, accum: Term, linear: Term, grad: Term, *rates: Term) -> Terms:
    lr, l1, l2, shrinkage, lr_power = rates
    new_accum = accum + grad * grad
    scale = new_accum ** (0 - lr_power)
    drift, grad = (scale - accum ** (0 - lr_power)) * var, grad + 2 * shrinkage * var
    if op.attrs["multiply_linear_by_lr"]:
        linear, l1, curvature = linear + (grad * lr - drift), l1 * lr, scale + 2 * l2 * lr
    else:
        linear, curvature = linear + (grad - drift / lr), scale / lr + 2 * l2
    return (linear.abs() > l1).select((l1 * linear.sign() - linear) / curvature, 0), new_accum, linear


@formula("ResourceApplyFtrl")
def _ftrl(op: Op, var: Term, *operands: Term) -> Terms:
    return _ftrl_v2(op, var, *operands[:-1], var.like(0), operands[-1])
