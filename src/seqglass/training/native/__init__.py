"""The C++ kernels in native/src/training/, behind autograd: training's precision "int16"."""
