# Builds the digit classifier for phones and for firmware. Each NAME.toml beside this file describes one build.
# It needs tflc[tensorflow], since the models are verified against their source.

TFLC ?= tflc
PYTHON ?= python3

.PHONY: all clean
all: build/phone.tflite build/firmware.cc

# The depfile names the model's files, the data and the config, so Make needs to know none of them.
CONVERT = $(TFLC) convert --config $< -o $@ --depfile $@.d --report $(basename $@).html

build/%.tflite: %.toml | build
	$(CONVERT)

build/%.cc: %.toml | build
	$(CONVERT)

-include $(wildcard build/*.d)

# Data that is itself built has to be named once, since there is no depfile before the first run.
build/firmware.cc: build/calibration.npy

build/calibration.npy: digits.txt | build
	$(PYTHON) -c "import numpy as np; np.save('$@', np.loadtxt('$<', 'float32')[:, 1:].reshape(-1, 8, 8, 1))"

build:
	mkdir -p $@

clean:
	rm -rf build
