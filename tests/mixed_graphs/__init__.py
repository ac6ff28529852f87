"""Seeded random graphs that mix operators, and a differential test of onnx2rv against ONNX Runtime.

`builder` grows a graph by the `steps` that its entry in `kinds` lists, and `graphs` makes a model of it. `modes` picks
the options of compiling, `trials` calls the program, and `comparison` judges the outputs. scripts/mixed-graphs runs a
range of seeds.
"""
