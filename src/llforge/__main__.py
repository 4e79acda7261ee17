"""`python -m llforge`."""

from .cli import main

raise SystemExit(main())
