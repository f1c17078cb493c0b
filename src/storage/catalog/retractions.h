#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/db/database.h"

namespace ingot {

// What has been taken out of a bronze or telemetry table. The rows stay stored, and reads leave them out.

struct RetractedRow {
  int64_t version = 0;
  std::string tid;
  int64_t origin_row = 0;

  auto operator<=>(const RetractedRow&) const = default;
};

// One change to that.
struct Retraction {
  std::vector<int64_t> versions;  // Of whole landings, in order.
  std::vector<RetractedRow> rows;
  bool undoes = false;
  // A landing that has been hidden since it was made, and is to take the place of the first of `versions`.
  std::optional<int64_t> replacement;
};

// Each list is in order.
struct Retractions {
  std::vector<int64_t> versions;
  std::vector<RetractedRow> rows;
  // By the version of a landing that replaced a file: the version at which tasks read its rows.
  std::map<int64_t, int64_t> places;

  bool Hides(int64_t version) const { return std::ranges::binary_search(versions, version); }
  int64_t PlaceOf(int64_t version) const { return places.contains(version) ? places.at(version) : version; }
  int64_t CountRowsOf(int64_t version) const {
    return std::ssize(std::ranges::equal_range(rows, version, {}, &RetractedRow::version));
  }
  // Whether a replacement's rows are read at this version.
  bool IsPlace(int64_t version) const {
    return std::ranges::any_of(places,
                               [&](const auto& place) { return place.second == version && !Hides(place.first); });
  }

  Retractions With(const Retraction& change) const;
};

const std::shared_ptr<const Retractions>& NoRetractions();

std::string EncodeRetractions(const Retractions& retractions);
Retractions DecodeRetractions(const std::string& text);

Retractions ReadRetractions(Database& database, int64_t table_id);

// As they were at a version of the lake, given the `present` ones of `present_version`.
Retractions RetractionsAsOf(Database& database, int64_t table_id, Retractions present, int64_t present_version,
                            int64_t version);

// For the commit of `version`.
void StoreRetraction(Database& database, int64_t table_id, const Retraction& change, int64_t version);

}  // namespace ingot
