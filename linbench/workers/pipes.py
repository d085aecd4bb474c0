"""A worker's end of its pipes."""

import os
from typing import TextIO


def private_pipes() -> tuple[TextIO, TextIO]:
    """Requests and replies. Other code then gets no input, and what it prints goes to the log."""
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies
