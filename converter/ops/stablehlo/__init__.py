"""The stablehlo and chlo dialects. `families` fills them, and only a model that has such ops imports it."""
