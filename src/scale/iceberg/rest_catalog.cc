#include "scale/iceberg/rest_catalog.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "scale/iceberg/table_export.h"
#include "storage/auth/audit.h"

namespace ingot {
namespace {

using nlohmann::json;

// Java's client writes a space in a path as a plus sign.
std::string WithSpaces(std::string name) {
  std::ranges::replace(name, '+', ' ');
  return name;
}

bool IsSameName(const std::string& name, const std::string& asked) {
  return name == asked || name == WithSpaces(asked);
}

std::string LoadResult(const std::string& location, const std::string& metadata_json) {
  return std::format(R"({{"metadata-location":{},"metadata":{},"config":{{}}}})", json(location).dump(), metadata_json);
}

}  // namespace

RestCatalog::RestCatalog(const RunServices& services, Rights rights)
    : services_(services),
      rights_(std::move(rights)),
      snapshot_(services.catalog.Pin()),
      tables_(IcebergNames(*snapshot_.definitions)) {
  std::erase_if(tables_, [&](const auto& named) { return !rights_.MayUse(named.second->name); });
}

std::string RestCatalog::Config() {
  return R"({"defaults":{},"overrides":{"rest-metrics-reporting-enabled":"false","token-refresh-enabled":"false"},)"
         R"("endpoints":["GET /v1/{prefix}/namespaces","GET /v1/{prefix}/namespaces/{namespace}",)"
         R"("HEAD /v1/{prefix}/namespaces/{namespace}","GET /v1/{prefix}/namespaces/{namespace}/tables",)"
         R"("GET /v1/{prefix}/namespaces/{namespace}/tables/{table}",)"
         R"("HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}"]})";
}

std::string RestCatalog::ListNamespaces(const std::optional<std::string>& parent) const {
  std::set<std::vector<std::string>> spaces;
  if (parent) {
    RequireNamespace(*parent);
  } else {
    spaces.insert({std::string(kDefaultNamespace)});
    for (const IcebergName& name : std::views::keys(tables_)) spaces.insert({name.space});
  }
  return json::object({{"namespaces", spaces}}).dump();
}

std::string RestCatalog::LoadNamespace(const std::string& space) const {
  RequireNamespace(space);
  return json::object({{"namespace", json::array({space})}, {"properties", json::object()}}).dump();
}

std::string RestCatalog::ListTables(const std::string& space) const {
  RequireNamespace(space);
  json identifiers = json::array();
  for (const IcebergName& name : std::views::keys(tables_)) {
    if (IsSameName(name.space, space))
      identifiers.push_back({{"namespace", json::array({name.space})}, {"name", name.table}});
  }
  return json::object({{"identifiers", std::move(identifiers)}}).dump();
}

void RestCatalog::RequireTable(const IcebergName& name) const {
  if (Find(name) == nullptr && !FindPinned(name)) FailAsMissing(name);
}

std::string RestCatalog::LoadTable(const IcebergName& name, int64_t keep_ms) const {
  if (const Table* table = Find(name)) {
    audit::NoteTable(table->name);
    return RetryConflicts([&] {
      MetadataLease lease(services_, snapshot_, keep_ms);
      const ExportedTable exported = ExportTable(lease, *table);
      lease.Renew();
      return LoadResult(services_.store.UrlOf(exported.metadata_key), exported.metadata_json);
    });
  }
  const std::optional<std::string> key = FindPinned(name);
  if (!key) FailAsMissing(name);
  return LoadResult(services_.store.UrlOf(*key), services_.store.Get(*key));
}

void RestCatalog::RequireNamespace(const std::string& space) const {
  const auto is_in_it = [&](const IcebergName& name) { return IsSameName(name.space, space); };
  if (space != kDefaultNamespace && space != kPinnedNamespace &&
      std::ranges::none_of(std::views::keys(tables_), is_in_it)) {
    Fail(ErrorKind::kNotFound, "there is no namespace {}{}", space, rights_.tables ? " that this token may read" : "");
  }
}

const Table* RestCatalog::Find(IcebergName name) const {
  if (!tables_.contains(name)) name = {WithSpaces(name.space), WithSpaces(name.table)};
  const auto found = tables_.find(name);
  return found != tables_.end() ? found->second : nullptr;
}

std::optional<std::string> RestCatalog::FindPinned(const IcebergName& name) const {
  const std::optional<PinnedTable> pinned = name.space == kPinnedNamespace ? ParsePinnedName(name.table) : std::nullopt;
  if (!pinned) return std::nullopt;
  const Table* table = snapshot_.definitions->FindTable(pinned->table_id);
  if (table == nullptr || !rights_.MayUse(table->name) ||
      !IsMetadataStored(services_.catalog.database(), pinned->metadata_key)) {
    return std::nullopt;
  }
  return pinned->metadata_key;
}

void RestCatalog::FailAsMissing(const IcebergName& name) const {
  for (const auto& [other, table] : tables_) {
    if (!table->has_key() || IcebergName::Of(table->name) != name) continue;
    Fail(ErrorKind::kNotFound, "{} has a key, so it is here as {}.{}, with every version of its rows", table->name,
         other.space, other.table);
  }
  rights_.RequireTable(name.space == kDefaultNamespace ? name.table : name.space + "." + name.table);
  Fail(ErrorKind::kNotFound, "there is no table {}.{}; views and system tables are not in the Iceberg catalog",
       name.space, name.table);
}

}  // namespace ingot
