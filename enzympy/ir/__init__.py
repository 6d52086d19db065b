"""A small typed SSA form of LLVM IR that can be edited."""
