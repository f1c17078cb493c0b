#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/sql/tokenizer.h"

namespace ingot::pgwire {

struct CopyFrom;

// A statement about the session, which never reaches the lake.
struct Command {
  enum class Verb {
    kSet,
    kSetLocal,
    kResetAll,
    kShow,
    kBegin,
    kCommit,
    kRollback,
    kSavepoint,
    kRelease,
    kRollbackTo,
    kDeallocate,
    kClose,
    kDiscardAll,
    kNothing,
  };

  struct Assignment {
    std::string name;
    std::optional<std::string> value;  // Nothing for the default.
  };

  Verb verb = Verb::kNothing;
  std::string name;  // Of a setting, savepoint, statement or portal. Empty for ALL.
  std::vector<Assignment> assignments;
};

// One statement of a client's.
struct Request {
  enum class Kind {
    kQuery,
    kExplain,
    kListing,
    kWrite,
    kDefinition,
    kExecute,
    kCommand,
    kDeclare,
    kFetch,
    kMove,
    kCopy
  };

  Kind kind = Kind::kQuery;
  SqlText sql;      // Of DECLARE, its query.
  std::string tag;  // How its CommandComplete begins.
  bool needs_translation = false;
  Command command;
  std::shared_ptr<const CopyFrom> copy;
  std::string cursor;
  std::optional<int64_t> rows;  // To fetch or to move by. Nothing for all.

  bool ReturnsRows() const;
  bool UsesCursor() const { return kind == Kind::kDeclare || kind == Kind::kFetch || kind == Kind::kMove; }
  bool ChangesLake() const {
    return kind == Kind::kWrite || kind == Kind::kDefinition || kind == Kind::kExecute || kind == Kind::kCopy;
  }
};

// Splits `sql`, into which the requests point, and fails if any statement is neither Ingot's nor a Command.
std::vector<Request> ParseRequests(std::string_view sql);

}  // namespace ingot::pgwire
