"""The entry point of `rayloupe` and `python -m`. It handles Ctrl-C before any slow import."""

import os
import signal
import sys

INTERRUPTED = 128 + signal.SIGINT  # the exit status that shells use


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    handler = signal.getsignal(signal.SIGINT)
    # Extension modules turn KeyboardInterrupt into ImportError, and there is nothing to clean up
    # yet, so an interrupt during the imports exits at once.
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    from . import cli

    try:
        signal.signal(signal.SIGINT, handler)
        cli.main()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
