"""Timing and tables, for all the scripts."""

import time


def timed(work):
    """The result of calling `work`, and the seconds that it took."""
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def print_row(*cells):
    print("|", " | ".join(c if isinstance(c, str) else f"{c:.3f}" for c in cells), "|", flush=True)


def print_header(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|")
