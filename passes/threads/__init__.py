"""Code that several threads run at once: OpenMP regions and GPU kernels."""
