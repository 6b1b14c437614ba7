"""Who may ask: only whoever shows the key, and only at an address that is ours.

The key travels in a header and never in a cookie. A browser sends cookies with any site's requests, and to every port
of a host, where on a shared machine another user may listen. It adds this header only for the page itself.
"""

import hmac
import ipaddress
from collections.abc import Collection

from aiohttp import web

from roost.errors import RefusedError

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Server": "Roost",
}


def check_host(request: web.Request, names: Collection[str]) -> None:
    """A site that points its own name at this machine still sends that name. Any port will do, for tunnels."""
    try:
        host = (request.url.host or "").lower()
        if host not in names:
            ipaddress.ip_address(host)
    except ValueError:
        fix = "use its IP address, or give that name to `roost web --listen`"
        raise RefusedError("denied", "the page is not served under this host name", fix=fix) from None


def check_site(request: web.Request) -> None:
    """Browsers say where a request comes from in one of two ways, and other programs in neither."""
    if site := request.headers.get("Sec-Fetch-Site"):
        is_own = site in ("same-origin", "none")
    else:
        is_own = request.headers.get("Origin", f"//{request.host}").partition("//")[2] == request.host
    if not is_own:
        raise RefusedError("denied", "another site may not ask this")


def check_key(request: web.Request, *keys: str) -> None:
    scheme, _, shown = request.headers.get("Authorization", "").partition(" ")
    shown = shown.strip()
    if not (scheme.lower() == "bearer" and shown.isascii() and any(hmac.compare_digest(shown, it) for it in keys)):
        raise RefusedError("no_key", "the key is missing or out of date", fix="open the URL that `roost web` prints")
