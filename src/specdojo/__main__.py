"""The `specdojo` program."""

import atexit
import gc


def main() -> None:
    # Most commands live for a twentieth of a second, and would spend an eighth of that looking for cycles:
    # while they import, and again as they exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

    from specdojo import cli

    cli.main(prog_name="specdojo")


if __name__ == "__main__":
    main()
