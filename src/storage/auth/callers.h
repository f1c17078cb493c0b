#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "storage/auth/rights.h"
#include "storage/catalog/system_tables.h"
#include "storage/catalog/tokens.h"

// How callers are named on record, and what they see of the system tables.
namespace ingot {

// "user alice", or "user 1000" for one without a name.
std::string CallerOfUser(uid_t user);
// This process's user.
const std::string& LocalCaller();
// "token ID (NAME)". What stands in for a missing token has no id, and its caller as its name.
std::string CallerOfToken(const AccessToken& token);

// Before the name of a system table, it asks for only what concerns the caller's own tables.
constexpr std::string_view kOwnPart = "own ";

// Whether a token that is narrowed to other tables may still read its own part of this one.
bool HasOwnPart(std::string_view system_table);
void KeepOwnPart(const Rights& rights, const Definitions& definitions, SystemTable& table);

}  // namespace ingot
