import sys

from .harness import run

run(sys.argv[1])
