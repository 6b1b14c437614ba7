"""The URL of a PostgreSQL store. It may hold a password, so no message quotes it: they all use `shown`."""

import re
from urllib.parse import unquote

from roost.errors import InputError

_URL = re.compile(r"postgres(?:ql)?://(?:([^:@/?]*)(?::[^@/]*)?@)?([^@?]*)(?:\?([^@]*))?")
_PUBLIC = ("host", "hostaddr", "port", "dbname", "user", "service")
_FORM = "write postgresql://USER@HOST:PORT/DATABASE, with any of @ / ? & % in a password as %40 %2F %3F %26 %25"


def is_postgres(url: str | None) -> bool:
    return url is not None and url.startswith(("postgresql://", "postgres://"))


def shown(url: str | None) -> str:
    """Which database it is, and nothing else."""
    if not (match := _URL.fullmatch(url or "")):
        return "postgresql://..." if is_postgres(url) else url or ""
    user, place, query = match.groups("")
    public = "&".join(it for it in query.split("&") if unquote(it.partition("=")[0]) in _PUBLIC)
    return f"postgresql://{user}{'@' * bool(user)}{place}{'?' * bool(public)}{public}"


def require_driver() -> None:
    try:
        import psycopg  # noqa: F401
    except ImportError:
        raise InputError(
            "a PostgreSQL store needs psycopg, which is not installed",
            fix="install Roost with its extra: pip install '/path/to/roost[postgres]'",
        ) from None


def check_url(url: str) -> str:
    """A stray @ or / would make part of a password into a host's name, which libpq then prints."""
    require_driver()
    import psycopg.conninfo

    try:
        parts = psycopg.conninfo.conninfo_to_dict(url)
        for host in str(parts.get("host", "")).split(","):
            if not host.startswith("/"):
                host.encode("idna")  # As looking it up will.
        if _URL.fullmatch(url) and re.fullmatch("[0-9,]*", str(parts.get("port", ""))) and url.isprintable():
            return url
    except (psycopg.Error, UnicodeError):
        pass
    raise InputError("cannot read the store's URL", fix=_FORM)
