"""What a visitor may wish for, and what a keeper and its attendant tell each other. Commands write wishes as JSON."""

from msgspec import Struct

from roost.core.description import Natural


class Wish(Struct, tag_field="kind", tag=str.lower, kw_only=True):
    visit: str  # Random. A wish that repeats it carries that visit on.
    begun: bool = False  # The command has heard from the visit, so it must not be started afresh.
    return_s: float = 5  # After a cut, how long the command has to come back while the server can be reached.


class Terminal(Struct):
    size: tuple[int, int, int, int]  # A `struct winsize`.
    modes: tuple[int, int, int]  # Input, output and local.
    keys: list[int]


class Run(Wish):
    """Run a shell with these arguments, or with none a login shell. READY gives `node` and the job's `pid`."""

    shells: list[str] = []  # The first that exists, or else /bin/sh.
    arguments: list[str] = []
    variables: dict[str, str] = {}
    pid_variable: str = ""
    terminal: Terminal | None = None
    until_exit: bool = False  # Do not wait for what it leaves in the background to close its output, as ssh does.
    session: bool = False  # It is the program of an interactive job.


class Tail(Wish):
    """Send the ends of these files as STDOUT, and with `follow` all that is added until the task ends."""

    most_bytes: int
    stdout: bool = False
    stderr: bool = False
    files: list[str] = []
    follow: bool = False


class Output(Wish):
    """As `Tail` for both standard streams, but each as its own kind of frame, and from where `link.SendFile` would
    begin. READY gives those `offsets`, by kind."""

    offsets: tuple[Natural | None, Natural | None] = (None, None)
    lines: Natural | None = None
    follow: bool = False


class Relay(Wish):
    """Add STDOUT and STDERR to the job's own streams. READY gives `first`, of `numbers` that are new in this task."""

    numbers: int = 0


AnyWish = Run | Tail | Output | Relay


class Word(Struct, tag=True):
    pass


class Spawn(Word):
    """From an attendant, with the three standard streams."""


class HangUp(Word):
    """From an attendant: its visitor has gone."""

    signal: int


class Spawned(Word):
    error: str = ""
    typed: str = ""  # To come before the visitor's input.


class Exited(Word):
    code: int


class Ticket(Word):
    """The visitor is waiting at the server."""

    ticket: str


class Closing(Word):
    """The task's program is over."""


FromAttendant = Spawn | HangUp
ToAttendant = Spawned | Exited | Ticket | Closing
WORD_LIMIT = 64 * 1024
