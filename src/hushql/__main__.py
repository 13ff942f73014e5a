"""`python -m hushql`."""

from hushql.cli import main

if __name__ == "__main__":
    main()
