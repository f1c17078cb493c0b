#include "storage/auth/callers.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <format>
#include <map>
#include <mutex>

#include "base/core/text.h"
#include "storage/catalog/query_log.h"

namespace ingot {

std::string CallerOfUser(uid_t user) {
  // The system may have to ask a directory server.
  static std::mutex mutex;
  static std::map<uid_t, std::string> known;
  const std::scoped_lock lock(mutex);
  const auto [caller, is_new] = known.try_emplace(user);
  if (is_new) {
    passwd account = {};
    passwd* found = nullptr;
    std::array<char, 16 << 10> texts{};
    getpwuid_r(user, &account, texts.data(), texts.size(), &found);
    caller->second = "user " + (found != nullptr ? Printable(found->pw_name, false) : std::to_string(user));
  }
  return caller->second;
}

const std::string& LocalCaller() {
  static const std::string kCaller = CallerOfUser(geteuid());
  return kCaller;
}

std::string CallerOfToken(const AccessToken& token) {
  constexpr size_t kNameBytesMax = 100;
  if (token.id.empty()) return token.name;
  if (token.name.empty()) return "token " + token.id;
  return std::format("token {} ({})", token.id, Printable(Abbreviate(token.name, kNameBytesMax), false));
}

bool HasOwnPart(std::string_view system_table) {
  return system_table == "system.tables" || system_table == "system.columns" || system_table == "system.views" ||
         system_table == kQueryLog;
}

void KeepOwnPart(const Rights& rights, const Definitions& definitions, SystemTable& table) {
  // Each begins with the name of a table or a view.
  std::erase_if(table.rows, [&](const Row& row) {
    const Table* of_view = definitions.FindTableOfView(row.Text(0));
    return !rights.MayUse(row.Text(0)) && (of_view == nullptr || !rights.MayUse(of_view->name));
  });
  // A view's query can name other tables.
  if (table.columns.back().name != "sql") return;
  for (Row& row : table.rows) row.cells.back() = {};
}

}  // namespace ingot
