"""``python -m bp5`` is the ``bp5`` command."""

from bp5.cli import main

if __name__ == "__main__":
    main()
