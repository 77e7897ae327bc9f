"""`python -m fastknn` is the `fastknn` command."""

from fastknn_command import script

if __name__ == "__main__":
    script()
