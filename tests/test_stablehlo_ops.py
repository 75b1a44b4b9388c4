"""Every case, against JAX. Static shapes go through text and symbolic ones through bytecode."""

import pytest
from jax_oracle import check_jax, convert_jax
from stablehlo_cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_case_matches_jax(name):
    function, inputs, symbolic, tolerance = CASES[name]
    converted = [convert_jax(function, *inputs, as_text=True)]
    if symbolic:
        converted.append(convert_jax(function, *inputs, symbolic=symbolic))
    check_jax(converted, function, *inputs, rtol=tolerance, atol=tolerance)
