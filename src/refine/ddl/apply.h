#pragma once

#include <span>
#include <string>
#include <vector>

#include "refine/ddl/definer.h"

namespace ingot {

struct SqlFile {
  std::string name;
  std::string text;
};

// Has the definer make the definitions those of some files, whose statements may come in any order. Unless it `prunes`,
// it drops nothing, and returns what the files lack, as in "task load_events".
std::vector<std::string> ApplyFiles(Definer& definer, std::span<const SqlFile> files, bool prunes);

}  // namespace ingot
