"""Kernels and references that are any PyTorch function: their arguments, outputs and gradients."""
