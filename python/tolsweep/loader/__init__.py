"""The process that converts .npz and .pt files to safetensors for sweep/archive/loader.c."""
