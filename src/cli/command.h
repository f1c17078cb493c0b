#pragma once

#include <memory>

#include "base/clock.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "lake/lake.h"

namespace ingot {

// One invocation of the program.
struct Command {
  const Options& options;
  Terminal& terminal;
  const Clock& clock;

  Lake Open(IfMissing if_missing) const;

  // Writes to standard output in the chosen format.
  std::unique_ptr<ResultSink> Results() const;

  // A sentence for the table format, and `details` for the others.
  void Conclude(const std::string& sentence, const TextResult& details) const;
};

// Runs the verb that the options name.
void RunCommand(const Command& command);

void RunLand(const Command& command);
void RunRestore(const Command& command);
void RunSql(const Command& command);
void RunStatus(const Command& command);

}  // namespace ingot
