"""The process that converts .npz and .pt files to safetensors for cases/file/loader.c."""
