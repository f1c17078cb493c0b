#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "storage/store/object_store.h"

// Which row groups of a keyed table's segment hold a key: a hash table, of which a look-up reads one bucket. It ends
// the segment's index, after the filters for words.
namespace ingot {

// `groups` has the hashes of each row group's keys.
void AppendKeyIndex(std::span<const std::vector<uint64_t>> groups, std::string& index);

// For each row group, whether it may hold one of the keys, whose `hashes` are in order. Empty if the index has no part
// for keys. Where requests are costly, it reads all the buckets `at_once`. Fails with kCorrupt if what it reads is
// damaged.
std::vector<bool> GroupsThatMayHoldKeys(const ObjectReader& index, std::span<const uint64_t> hashes, bool at_once);

}  // namespace ingot
