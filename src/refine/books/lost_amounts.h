#pragma once

#include "refine/books/doomed_rows.h"

namespace ingot {

// For people, each total or adjustment that would not keep the amounts of the doomed rows.
std::vector<std::string> LostAmounts(const ErasureScope& scope, const DoomedRows& doomed);

}  // namespace ingot
