"""An application behind HTTP. A server's own words are never passed on, since they may quote an item."""

from __future__ import annotations

import json
import os
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from clingate.core.errors import InputError
from clingate.llm.openai.client import asked_pause
from clingate.llm.spec import ModelSpec
from clingate.store.runs import Access
from clingate.text.outputs.calls import TIMED_OUT, Failure


def require_address(url: str) -> None:
    """Refuse what is not a plain HTTP address. No message quotes it, as it may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise InputError(
                "An address may hold no password or query, as it is written to reports. "
                "Put the key in an environment variable, and name that as `key_variable`."
            )
        plain = url.isascii() and url.isprintable() and not {" ", "\\"} & set(url)
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise InputError("An application is a function, or an address such as http://127.0.0.1:8000/answer.")


def poster(url: str, key_variable: str | None, timeout: float, access: Access) -> Callable[[object], object]:
    """Make the function that posts an item as JSON, and gives the answer's JSON or text."""
    # With no handler of redirects, nor of proxies for this machine, an item goes only where the user said.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    if not ModelSpec(backend="openai", name="", base_url=url).on_this_machine:
        access.require_permission(url)
        opener.add_handler(urllib.request.ProxyHandler())
    headers = {"Content-Type": "application/json"}
    if key_variable is not None:
        key = os.environ.get(key_variable, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise InputError(f"The environment variable {key_variable} holds no key.")
        headers["Authorization"] = f"Bearer {key}"

    def post(item: object) -> object:
        request = urllib.request.Request(url, json.dumps(item).encode(), headers)
        try:
            with opener.open(request, timeout=timeout) as response:
                code, content = response.status, response.read()
        except TimeoutError:
            return TIMED_OUT
        except OSError:
            return Failure("the server gave no answer")
        if not 200 <= code < 300:
            transient = code in (408, 429) or code >= 500
            return Failure(f"the server answered HTTP {code}", transient, asked_pause(response.headers) or 0)
        kind = response.headers.get_content_type()
        if kind in ("text/html", "text/event-stream"):
            return Failure("the server answered with a web page or a stream, not JSON or text", False)
        try:
            text = content.decode(response.headers.get_content_charset("utf-8"))
            answer = json.loads(text) if kind.endswith("json") else text
        except (ValueError, LookupError):
            return Failure("the server's answer cannot be read")
        # Gateways answer 200 before they know the outcome.
        return Failure("the server answered with an error") if _is_error(answer) else answer

    return post


def _is_error(answer: object) -> bool:
    return isinstance(answer, dict) and list(answer) == ["error"]
