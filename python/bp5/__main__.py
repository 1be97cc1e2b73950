"""``python -m bp5`` is the ``bp5`` command."""

from _bp5_command import main

if __name__ == "__main__":
    main()
