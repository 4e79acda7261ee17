"""What the tests share: LLVM's own tools, the corpus, and ways to make small modules."""
