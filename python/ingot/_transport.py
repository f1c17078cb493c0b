"""HTTP to one server."""

import http.client
import json
import ssl
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import SplitResult, urlsplit

from ingot.errors import IngotWarning, RefusedError, UnreachableError

JSON = "application/json"
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.05, 2.0
# Above the server's default limit on a query, which gives the better message.
SILENCE_SECONDS_MAX = 600


class Transport:
    """Each request has its own connection, so any thread may send one."""

    def __init__(self, url: str, token: str | None, tls_ca: str | None, retry_seconds: float) -> None:
        parts = _split_server_url(url)
        self.url = url
        self._address = parts.netloc
        self._prefix = parts.path.rstrip("/")
        self._tls = ssl.create_default_context(cafile=tls_ca) if parts.scheme == "https" else None
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._retry_seconds = retry_seconds

    def call(self, method: str, path: str, document: Mapping[str, Any], *, repeatable: bool = False) -> Any:
        return self.send(method, path, json.dumps(document, allow_nan=False).encode(), JSON, repeatable=repeatable)

    def send(self, method: str, path: str, body: bytes, content_type: str, *, repeatable: bool) -> Any:
        """The JSON of the reply."""
        with self.open(method, path, body, content_type, repeatable=repeatable) as response:
            try:
                return json.loads(response.read())
            except (OSError, ValueError, http.client.HTTPException) as error:
                raise UnreachableError(f"{self.url} gave no usable reply: {error!r}") from error

    @contextmanager
    def open(
        self, method: str, path: str, body: bytes, content_type: str, *, repeatable: bool
    ) -> Iterator[http.client.HTTPResponse]:
        """A successful reply with its body unread. A request that may have been applied is resent if `repeatable`."""
        deadline = time.monotonic() + self._retry_seconds
        pause = FIRST_PAUSE_SECONDS
        while True:
            with closing(self._connection()) as connection:
                try:
                    response = self._exchange(connection, method, path, body, content_type)
                except (RefusedError, UnreachableError) as error:
                    if not _is_worth_retrying(error, repeatable) or time.monotonic() + pause > deadline:
                        raise
                else:
                    with response:
                        for warning in response.headers.get_all("Ingot-Warning", []):
                            warnings.warn_explicit(warning, IngotWarning, "ingot", 0)  # No line of ours is at fault.
                        yield response
                    return
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _connection(self) -> http.client.HTTPConnection:
        if self._tls:
            return http.client.HTTPSConnection(self._address, timeout=SILENCE_SECONDS_MAX, context=self._tls)
        return http.client.HTTPConnection(self._address, timeout=SILENCE_SECONDS_MAX)

    def _exchange(
        self, connection: http.client.HTTPConnection, method: str, path: str, body: bytes, content_type: str
    ) -> http.client.HTTPResponse:
        try:
            # A server that refuses a large body stops reading it, and its reply says why.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, self._prefix + path, body, {"Content-Type": content_type, **self._headers})
            response = connection.getresponse()
            if response.status == HTTPStatus.OK:
                return response
            with response:
                raise RefusedError(response.status, _message_of(response))
        except (OSError, http.client.HTTPException) as error:
            raise UnreachableError(f"{self.url} did not answer: {error}") from error


def _split_server_url(url: str) -> SplitResult:
    rule = "the server must be a URL such as http://localhost:4318"
    if "@" in url:
        raise ValueError(f"{rule}, without a user or password; pass token= or set INGOT_TOKEN")
    with suppress(ValueError):  # From a port that is no number.
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    raise ValueError(f"{rule}, not {url!r}")


def _is_worth_retrying(error: RefusedError | UnreachableError, repeatable: bool) -> bool:
    if isinstance(error, RefusedError):
        return error.status == HTTPStatus.TOO_MANY_REQUESTS or (
            repeatable and error.status == HTTPStatus.SERVICE_UNAVAILABLE
        )
    cause = error.__cause__
    return isinstance(cause, ConnectionRefusedError) or (repeatable and isinstance(cause, ConnectionError))


def _message_of(response: http.client.HTTPResponse) -> str:
    try:
        return str(json.loads(response.read())["message"])
    except (ValueError, KeyError, TypeError):  # A proxy's page, not Ingot's.
        return f"HTTP {response.status} {response.reason}"
