"""Damaged models must convert or be refused: no fault of ours, no hang, no crash, and no flood of memory.

python -m fuzzing FOLDER --build          from tests/; fills FOLDER with sound models, using TensorFlow
python -m fuzzing FOLDER --count 10000    converts that many mutants of them; --first N repeats mutant N
python -m fuzzing.guided FOLDER READER    lets atheris search one reader: checkpoint, graphdef or tflite
"""
