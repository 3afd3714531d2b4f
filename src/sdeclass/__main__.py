"""`python -m sdeclass`."""

from sdeclass.cli import main

if __name__ == "__main__":
    main()
