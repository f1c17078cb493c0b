#include "front/server/iceberg_routes.h"

#include <algorithm>

#include "base/core/text.h"
#include "base/json/strings.h"
#include "intake/protocols/refusal.h"
#include "scale/iceberg/rest_catalog.h"

namespace ingot {
namespace {

constexpr std::string_view kRoot = "/iceberg/v1/";
constexpr std::string_view kAction = "read the Iceberg catalog";

constexpr Metric kTableLoads = {"ingot_iceberg_loads_total", "Tables loaded through the Iceberg catalog"};

using Path = std::vector<std::string>;

bool IsOfTable(const Path& path) { return path.size() >= 4 && path[0] == "namespaces" && path[2] == "tables"; }

// Clients put a unit separator between the levels of a namespace.
std::string NamespaceNamed(std::string levels) {
  std::ranges::replace(levels, '\x1f', '.');
  return Lower(levels);
}

// PyIceberg sends this when it has been given no token.
HttpRequest WithoutPlaceholderToken(HttpRequest request) {
  if (request.Header("authorization") == "Bearer None") request.headers.erase("authorization");
  return request;
}

const char* ExceptionFor(int status, const Path& path) {
  switch (status) {
    case 401:
      return "NotAuthorizedException";
    case 403:
      return "ForbiddenException";
    case 404:
      if (IsOfTable(path)) return "NoSuchTableException";
      return path.size() >= 4 && path[2] == "views" ? "NoSuchViewException" : "NoSuchNamespaceException";
    case 429:
    case 503:
      return "ServiceUnavailableException";
    default:
      return "BadRequestException";
  }
}

HttpResponse ErrorResponse(const std::exception& error, const Path& path) {
  const Refusal refusal = Refusal::Of(error);
  HttpResponse response = refusal.ToHttp();
  if (KindOf(error) == ErrorKind::kNotFound) response.status = 404;
  response.body = std::format(R"({{"error":{{"code":{},"type":"{}","message":)", response.status,
                              ExceptionFor(response.status, path));
  AppendJsonString(refusal.message, response.body);
  response.body += "}}\n";
  return response;
}

// The body, if the path is that of something to read.
std::optional<std::string> Read(Lake& lake, const Rights& rights, const ServerOptions& options,
                                const HttpRequest& request, const Path& path) {
  if (path == Path{"config"}) return RestCatalog::Config();
  if (path.empty() || path[0] != "namespaces") return std::nullopt;
  const RestCatalog catalog(lake.services(), rights);
  if (path.size() == 1) {
    const auto parent = request.query.find("parent");
    const bool has_parent = parent != request.query.end() && !parent->second.empty();
    return catalog.ListNamespaces(has_parent ? std::optional(NamespaceNamed(parent->second)) : std::nullopt);
  }
  const std::string space = NamespaceNamed(path[1]);
  if (path.size() == 2) return catalog.LoadNamespace(space);
  if (path.size() == 3 && path[2] == "tables") return catalog.ListTables(space);
  if (path.size() != 4 || !IsOfTable(path)) return std::nullopt;
  const IcebergName name = {space, Lower(path[3])};
  if (request.method == "HEAD") {
    catalog.RequireTable(name);
    return "";
  }
  std::string table = catalog.LoadTable(name, options.iceberg_keep_ms);
  lake.metrics().Count(kTableLoads);
  return table;
}

}  // namespace

HttpResponse ServeIceberg(Lake& lake, Gate& gate, QueryLog& log, const ServerOptions& options,
                          const HttpRequest& request) {
  const Path path = request.path.starts_with(kRoot) ? Split(request.path.substr(kRoot.size()), '/') : Path();
  try {
    const AccessToken token = gate.Admit(WithoutPlaceholderToken(request));
    const Rights rights = gate.RightsOf(token);
    if (request.method == "GET" && IsOfTable(path) && path.size() == 4) {
      LoggedQuery entry = log.Begin(rights.caller, request.endpoints, "iceberg", "load table");
      entry.arguments = audit::Clipped(std::format("table={}.{}", NamespaceNamed(path[1]), path[3]));
      HttpResponse response = {200, kJsonType};
      log.Record(std::move(entry), [&] {
        token.Require(TokenScope::kRead, kAction);
        response.body = Read(lake, rights, options, request, path).value();
      });
      return response;
    }
    token.Require(TokenScope::kRead, kAction);
    // Some readers report each scan, whatever they are told.
    if (request.method == "POST" && IsOfTable(path) && path.size() == 5 && path[4] == "metrics") return {204};
    if (request.method != "GET" && request.method != "HEAD")
      Fail(ErrorKind::kDenied, "Ingot's Iceberg catalog is read-only; change tables and rows with Ingot's own SQL");
    std::optional<std::string> body = Read(lake, rights, options, request, path);
    if (!body) {
      Fail(ErrorKind::kNotFound, "the Iceberg catalog has no {}; its URI ends in /iceberg",
           Printable(request.path, false));
    }
    return request.method == "HEAD" ? HttpResponse{204} : HttpResponse{200, kJsonType, std::move(*body)};
  } catch (const std::exception& error) {
    return ErrorResponse(error, path);
  }
}

}  // namespace ingot
