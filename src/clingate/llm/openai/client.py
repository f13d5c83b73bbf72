"""Sending requests to a server with bounded retries, and telling its failures apart.

A server's own words may quote a prompt, so they are shown only for a request of invented text.
"""

from __future__ import annotations

import email.utils
import json
import math
import random
import re
import ssl
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from clingate.core.errors import import_extra
from clingate.llm.interface import ModelError, Status
from clingate.llm.openai.credentials import (
    key_variable,
    secret_headers,
    trusted_certificates,
    without_secrets,
)
from clingate.llm.spec import ModelSpec
from clingate.store.reads import unrecorded

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 0.25, 30.0, 300.0
_CONNECT_SECONDS = 10.0
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|max(imum)?[ _]model[ _]len"
    r"|(prompt|input) is too long|too many (input )?tokens|input token count .{0,20}exceeds"
)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|prohibited_content")
_OUT_OF_TOKENS = "max_tokens or model output limit was reached"


@dataclass(frozen=True)
class Failure:
    """Why a request got no answer. One that is `transient` is worth another try.

    `said` is the server's message, less any key.
    """

    detail: str
    code: int | None = None
    status: Status = Status.FAILED
    transient: bool = False
    asked_pause: float | None = None
    said: str = field(default="", repr=False)

    @property
    def quoted(self) -> str:
        """The detail with the server's message. Only for a request that held no data."""
        return f'{self.detail} It says: "{self.said}"' if self.said else self.detail


class Transport:
    """The HTTP connections to one server, which threads share."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._httpx = spec, import_extra("httpx", "openai")
        with unrecorded():
            headers = secret_headers(spec)
            verify = trusted_certificates(spec) if spec.base_url.startswith("https") else True
            self.key_advice = (
                f"Check {key_variable(spec)}{' and `header_variables`' if spec.header_variables else ''}."
            )
        self._secrets = list(headers.values())
        self._client = self._httpx.Client(
            headers=headers,
            params={"api-version": spec.api_version} if spec.api_version else None,
            verify=verify,
            timeout=self._httpx.Timeout(spec.timeout, connect=min(spec.timeout, _CONNECT_SECONDS)),
            limits=self._httpx.Limits(max_connections=None, max_keepalive_connections=spec.concurrency),
            # Either would take a prompt to a place that the user did not name.
            follow_redirects=False,
            trust_env=not spec.on_this_machine,
        )
        self._stopped = threading.Event()
        self._not_before = 0.0

    def post(self, path: str, body: Mapping[str, Any]) -> dict[str, Any] | Failure:
        """Send a request, and retry it after a transient failure."""
        return self.first_answer(path, [body] * (self._spec.retries + 1))

    def first_answer(self, path: str, bodies: Iterable[Mapping[str, Any] | None]) -> dict[str, Any] | Failure:
        """Send each body in turn, with growing pauses, until the outcome is one that would not change."""
        outcome: dict[str, Any] | Failure = Failure("The request was not sent.")
        resume = 0.0
        for attempt, body in enumerate(bodies):
            while (pause := max(resume, self._not_before) - time.monotonic()) > 0:
                if self._stopped.wait(pause):
                    break
            if self._stopped.is_set():
                break
            # The model's identity stands for this connection.
            with unrecorded():
                outcome = self._send(path, body)
            if not isinstance(outcome, Failure) or not outcome.transient:
                break
            backoff = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.5, 1)
            resume = time.monotonic() + max(backoff, outcome.asked_pause or 0)
            if outcome.code == 429 and outcome.asked_pause:  # A rate limit holds for every thread.
                self._not_before = max(self._not_before, time.monotonic() + outcome.asked_pause)
        return outcome

    def close(self) -> None:
        """Stop all retries, and close the connections."""
        self._stopped.set()
        self._client.close()

    def _send(self, path: str, body: Mapping[str, Any] | None) -> dict[str, Any] | Failure:
        deadline, content = time.monotonic() + self._spec.timeout, bytearray()
        try:
            with self._client.stream(
                "GET" if body is None else "POST",
                f"{self._spec.base_url}/{path}",
                content=None if body is None else json.dumps(body),
                headers={"Content-Type": "application/json"},
            ) as response:
                # httpx times each read, so a gateway that sends blanks while it waits would never time out.
                for part in response.iter_bytes():
                    if time.monotonic() > deadline:
                        return Failure("The server did not finish its answer in time.", transient=True)
                    content += part
        except self._httpx.HTTPError as error:
            return self._no_answer(error)
        answer = None
        with suppress(ValueError, RecursionError):
            answer = json.loads(content)
        if response.is_success and isinstance(answer, dict) and not answer.get("error"):
            return answer
        if response.is_success:  # Gateways answer 200 before they know the outcome.
            failure = Failure(
                "The server's answer is an error, or is not JSON.", 200, transient=body is not None
            )
        else:
            text = content.decode(errors="replace").lower()
            failure = self._failure(response.status_code, text, response.headers, body is None)
        return replace(failure, said=without_secrets(_message_in(answer), self._secrets))

    def _no_answer(self, error: BaseException) -> Failure:
        """Describe a broken connection. httpx's own message may quote a header, and the system's does not."""
        kind, cause = type(error).__name__, error
        while not isinstance(cause, OSError) and (earlier := cause.__cause__ or cause.__context__):
            cause = earlier
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = str(getattr(cause, "verify_message", cause)).rstrip(".")
            raise ModelError(
                f"The certificate of {self._spec.base_url} is not trusted ({why}), so nothing was sent. "
                "For a company's own authority, add it to the system's store, or name its PEM file as "
                "`ca_file` or in SSL_CERT_FILE."
            ) from None
        reason = cause.strerror if isinstance(cause, OSError) else None
        if isinstance(error, self._httpx.ProxyError):
            reason = without_secrets(str(error), self._secrets)
        return Failure(
            f"The server gave no answer ({kind}{f': {reason}' if reason else ''}).", transient=True
        )

    def key_refused(self, code: int) -> ModelError:
        """Make the error for a key that the server turns away."""
        return ModelError(
            f"The server at {self._spec.base_url} refuses the key (HTTP {code}). {self.key_advice}"
        )

    def _failure(self, code: int, text: str, headers: Mapping[str, str], optional: bool) -> Failure:
        server, pause = f"The server at {self._spec.base_url}", asked_pause(headers)
        if not optional:
            if code == 401:
                raise self.key_refused(code)
            if code == 402 or (code == 429 and "insufficient_quota" in text):
                raise ModelError(f"{server} says that the account's quota is used up.")
            if 300 <= code < 400:
                raise ModelError(
                    f"{server} redirects (HTTP {code}). Name the final address: none is followed."
                )
        if code == 400 and _OUT_OF_TOKENS in text:
            return Failure("The tokens ran out before any answer.", code, Status.TRUNCATED)
        if code != 429 and (code == 413 or _OVERFLOW.search(text)):
            return Failure("The server says that it does not fit the context.", code, Status.TOO_LONG)
        if code == 400 and _FILTERED.search(text):
            return Failure("The server's content filter stopped the prompt.", code, Status.REFUSED)
        transient = code in (408, 409, 429) or (code >= 500 and code != 501)
        if transient and pause and pause > _LONGEST_ASKED_PAUSE:
            raise ModelError(
                f"{server} asks for a pause of {pause:.0f} s. Run again then: replies so far are kept."
            )
        return Failure(f"The server answered HTTP {code}.", code, transient=transient, asked_pause=pause)


def _message_in(error: object) -> str:
    """Find the message in the JSON of an error, which each server nests in its own way."""
    while isinstance(error, list | dict) and error:
        if isinstance(error, list):
            error = error[0]
        else:
            error = next(filter(None, map(error.get, ("error", "message", "detail", "msg"))), None)
    return error if isinstance(error, str) else ""


def asked_pause(headers: Mapping[str, str]) -> float | None:
    """Read the seconds to wait from `retry-after-ms`, or from `Retry-After` as a number or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(ValueError):
            if math.isfinite(number := float(headers.get(name, ""))):
                return max(0.0, number * unit)
    with suppress(ValueError, OverflowError):
        if date := email.utils.parsedate_tz(headers.get("retry-after", "")):
            return max(0.0, email.utils.mktime_tz(date) - time.time())
    return None
