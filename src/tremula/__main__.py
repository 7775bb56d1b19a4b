"""``python -m tremula``."""

from tremula.cli import program

if __name__ == "__main__":
    program()
