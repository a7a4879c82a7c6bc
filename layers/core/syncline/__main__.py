"""`python -m syncline` is the `syncline` command."""

from syncline_tools.cli import main

raise SystemExit(main())
