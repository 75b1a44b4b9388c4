"""The IR, the op records and the file formats: everything that passes stand on."""
