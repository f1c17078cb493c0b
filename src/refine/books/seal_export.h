#pragma once

#include <map>
#include <string>

#include "base/core/reporter.h"
#include "refine/lineage/run_log.h"

namespace ingot {

// The seal's rows for which a condition holds, with the lines and the SQL behind them, as the bytes of files by their
// relative paths. Lines that are another customer's too are only listed.
std::map<std::string, std::string> ExportSeal(RunLog& runs, const std::string& seal_name, const std::string& condition,
                                              Reporter& reporter);

}  // namespace ingot
