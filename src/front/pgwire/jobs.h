#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/sql/plan_options.h"
#include "front/pgwire/host.h"
#include "front/pgwire/requests.h"
#include "front/pgwire/server_messages.h"
#include "front/pgwire/settings.h"

namespace ingot {
class Transaction;
}

// The work that a session has done in the lake. It writes the protocol's messages.
namespace ingot::pgwire {

// Statements for the lake that follow each other in a client's SQL. Only a lone one may need translation.
struct Script {
  std::shared_ptr<const std::string> sql;  // The requests point into it, and so do the positions of errors.
  std::vector<Request> requests;
  Arguments parameters;
  std::vector<Format> formats;                 // As in a Bind message.
  std::optional<std::vector<Field>> promised;  // What the client has been told that the columns will be.
};

struct Caller {
  Rights rights;
  Settings settings;
  std::shared_ptr<const Definitions> definitions;
  std::shared_ptr<ingot::Transaction> transaction;  // Null outside one.
};

// Writes each statement's RowDescription and rows, if it has any, and its CommandComplete; and notices.
Job RunningOf(Script script, Caller caller);

// For a lone COPY. The first checks it and asks for its data, and the second writes that.
Job OpeningOfCopy(Script script, Caller caller);
Job CopyingOf(Script script, Caller caller, std::string data);

// Commits the caller's transaction, and runs the tasks that it fires.
Job CommittingOf(Caller caller);

// Completes the types of a lone statement's parameters, and sets `fields` to its columns if it returns rows. Writes
// nothing.
Job DescribingOf(Script script, Caller caller, std::vector<std::optional<Type>>& parameter_types,
                 std::vector<Field>& fields);

}  // namespace ingot::pgwire
