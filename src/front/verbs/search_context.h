#pragma once

#include <cstdint>
#include <vector>

#include "front/verbs/search_target.h"

namespace ingot {

// Rows that follow one another in a log.
using SearchBlock = std::vector<SearchRow>;

// The hits with so many rows around each. Blocks that meet are joined, and they come in the order of their first hits.
//
// A log is one file, all that was posted to one stream, or what one resource sent of one signal. Any other table or
// view is one log, in order of time.
std::vector<SearchBlock> WithContext(Searcher& searcher, const std::vector<SearchRow>& hits, int64_t before,
                                     int64_t after);

}  // namespace ingot
