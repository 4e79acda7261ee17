"""LLVM's analyses of live IR."""

__all__: list[str] = []
