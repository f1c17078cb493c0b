#include "storage/catalog/retractions.h"

#include <nlohmann/json.hpp>
#include <set>

namespace ingot {
namespace {

template <typename Item>
std::vector<Item> Changed(const std::vector<Item>& before, const std::vector<Item>& changes, bool takes_away) {
  std::set<Item> items(before.begin(), before.end());
  for (const Item& item : changes) takes_away ? void(items.erase(item)) : void(items.insert(item));
  return {items.begin(), items.end()};
}

}  // namespace

Retractions Retractions::With(const Retraction& change) const {
  Retractions next = {Changed(versions, change.versions, change.undoes), Changed(rows, change.rows, change.undoes),
                      places};
  if (!change.replacement) return next;
  std::erase(next.versions, *change.replacement);
  next.places[*change.replacement] = PlaceOf(change.versions.at(0));
  return next;
}

const std::shared_ptr<const Retractions>& NoRetractions() {
  static const auto kNone = std::make_shared<const Retractions>();
  return kNone;
}

std::string EncodeRetractions(const Retractions& retractions) {
  nlohmann::json rows = nlohmann::json::array();
  for (const auto& [version, tid, origin_row] : retractions.rows) rows.push_back({version, tid, origin_row});
  return nlohmann::json{{"versions", retractions.versions}, {"rows", rows}, {"places", retractions.places}}.dump();
}

Retractions DecodeRetractions(const std::string& text) {
  const nlohmann::json all = nlohmann::json::parse(text);
  Retractions retractions;
  all.at("versions").get_to(retractions.versions);
  all.at("places").get_to(retractions.places);
  for (const nlohmann::json& row : all.at("rows")) retractions.rows.push_back({row.at(0), row.at(1), row.at(2)});
  return retractions;
}

Retractions ReadRetractions(Database& database, int64_t table_id) {
  const std::vector<Row> found = database.Query("SELECT hidden FROM retractions WHERE table_id = $1", {table_id});
  return found.empty() ? Retractions() : DecodeRetractions(found.front().Text(0));
}

Retractions RetractionsAsOf(Database& database, int64_t table_id, Retractions present, int64_t present_version,
                            int64_t version) {
  constexpr std::string_view kLater = R"(
      SELECT changed, undoes, replacement FROM retraction_changes
       WHERE table_id = $1 AND version > $2 AND version <= $3 ORDER BY version DESC)";
  for (const Row& row : database.Query(kLater, {table_id, version, present_version})) {
    const Retractions changed = DecodeRetractions(row.Text(0));
    present = present.With({changed.versions, changed.rows, row.Int(1) == 0});
    if (row.IsNull(2)) continue;
    present = present.With({.versions = {row.Int(2)}});
    present.places.erase(row.Int(2));
  }
  return present;
}

void StoreRetraction(Database& database, int64_t table_id, const Retraction& change, int64_t version) {
  database.Query("INSERT INTO retraction_changes VALUES ($1, $2, $3, $4, $5)",
                 {table_id, version, EncodeRetractions({change.versions, change.rows}), int64_t{change.undoes ? 1 : 0},
                  Nullable(change.replacement)});
  database.Query(
      "INSERT INTO retractions VALUES ($1, $2, $3) ON CONFLICT (table_id) DO UPDATE SET version = $2, hidden = $3",
      {table_id, version, EncodeRetractions(ReadRetractions(database, table_id).With(change))});
}

}  // namespace ingot
