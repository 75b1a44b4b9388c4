CASES = []
TESTED_ELSEWHERE = ["RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal", "Multinomial"]
