"""What the kernels are written with: compilation policy, vector types and threads."""
