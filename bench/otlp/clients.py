"""Connections that send requests which are already encoded, so that the load costs little CPU."""

import http.client
import json
from http import HTTPStatus
from typing import Any, Protocol

import grpc

from bench.process import BenchmarkError

PROTOBUF, JSON = "application/x-protobuf", "application/json"
TIMEOUT_SECONDS = 60


class Exporter(Protocol):
    def export(self, request: bytes) -> bool:
        """True if the request was acknowledged, and false if the server is overloaded."""

    def close(self) -> None: ...


class HttpClient:
    def __init__(
        self, address: str, content_type: str, export_path: str = "/v1/logs", timeout: float = TIMEOUT_SECONDS
    ) -> None:
        self._connection = http.client.HTTPConnection(address, timeout=timeout)
        self._headers = {"Content-Type": content_type}
        self._export_path = export_path

    def _post(self, path: str, body: bytes, *accepted: HTTPStatus) -> tuple[int, bytes]:
        try:
            self._connection.request("POST", path, body, self._headers)
            response = self._connection.getresponse()
            reply = response.read()
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()  # So that the next request opens another.
            raise BenchmarkError(f"POST {path} failed: {error!r}") from error
        if response.status not in accepted:
            raise BenchmarkError(f"POST {path} got {response.status}: {reply!r}")
        return response.status, reply

    def export(self, request: bytes) -> bool:
        stored = HTTPStatus.OK, HTTPStatus.NO_CONTENT
        return self._post(self._export_path, request, *stored, HTTPStatus.TOO_MANY_REQUESTS)[0] in stored

    def ask(self, verb: str, **options: Any) -> Any:
        _, reply = self._post(f"/api/v1/{verb}", json.dumps(options).encode(), HTTPStatus.OK)
        return json.loads(reply)

    def query(self, sql: str, **params: int) -> Any:
        return self.ask("query", sql=sql, params=params)

    def close(self) -> None:
        self._connection.close()


class GrpcClient:
    def __init__(self, address: str) -> None:
        # A connection of its own, as a separate sender would have, and never through a proxy.
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        self._channel = grpc.insecure_channel(address, options)
        self._export: Any = self._channel.unary_unary("/opentelemetry.proto.collector.logs.v1.LogsService/Export")

    def export(self, request: bytes) -> bool:
        try:
            self._export(request, timeout=TIMEOUT_SECONDS)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise BenchmarkError(f"Export failed: {error.code()}: {error.details()}") from error
            return False
        return True

    def close(self) -> None:
        self._channel.close()
