#include "storage/catalog/tokens.h"

#include <openssl/rand.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/core/error.h"
#include "base/core/text.h"
#include "storage/catalog/sha256.h"

namespace ingot {
namespace {

std::string RandomHex(size_t byte_count) {
  std::string bytes(byte_count, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size())) != 1) {
    Fail(ErrorKind::kUnavailable, "the system gave no random bytes");
  }
  return Hex(bytes);
}

std::string_view NameOf(TokenScope scope) { return kScopeNames.at(std::to_underlying(scope)); }

void NoteChange(Database& database) { database.Query("UPDATE lake SET tokens_revision = tokens_revision + 1", {}); }

}  // namespace

void AccessToken::Require(TokenScope needed, std::string_view action) const {
  if (scope == needed || scope >= std::max(needed, TokenScope::kWrite)) return;
  Fail(ErrorKind::kDenied, "this token has the {} scope, and it takes the {} scope to {}", NameOf(scope),
       NameOf(needed), action);
}

std::optional<std::vector<std::string>> AccessToken::Confinement() const {
  if (allowed.empty() && table.empty()) return std::nullopt;
  std::vector<std::string> patterns = allowed;
  if (!table.empty()) patterns.insert(patterns.begin(), table);
  if (allowed.empty() && scope == TokenScope::kIngest && table.contains('.'))
    patterns.push_back(table.substr(0, table.rfind('.')) + ".*");
  return patterns;
}

std::string CreateToken(Database& database, const AccessToken& token) {
  if (token.scope == TokenScope::kAdmin && token.Confinement()) {
    Fail(ErrorKind::kUsage, "an admin token could make itself any other, so it takes no --table or --allow");
  }
  std::string secret = NewSecret();
  database.Transaction(Access::kWrite, [&] {
    database.Query("INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6, $7, NULL)",
                   {RandomHex(6), HashOfSecret(secret), ToValidUtf8(token.name), std::string(NameOf(token.scope)),
                    token.table, Join(token.allowed, "\n"), database.NowMs()});
    NoteChange(database);
  });
  return secret;
}

std::vector<AccessToken> ListTokens(Database& database) {
  std::vector<AccessToken> tokens;
  for (const Row& row :
       database.Query(R"(SELECT id, secret_hash, name, scope, table_name, allowed, created_ms, revoked_ms
                                            FROM tokens ORDER BY created_ms, id)",
                      {})) {
    const auto* scope = std::ranges::find(kScopeNames, row.Text(3));
    if (scope == kScopeNames.end()) Fail(ErrorKind::kCorrupt, "the catalog names an unknown scope, {}", row.Text(3));
    tokens.push_back({row.Text(0), row.Text(1), row.Text(2), static_cast<TokenScope>(scope - kScopeNames.begin()),
                      row.Text(4), Split(row.Text(5), '\n'), row.Int(6), row.OptionalInt(7)});
  }
  return tokens;
}

void RevokeToken(Database& database, const std::string& id) {
  database.Transaction(Access::kWrite, [&] {
    const std::vector<Row> found = database.Query(
        "UPDATE tokens SET revoked_ms = coalesce(revoked_ms, $2) WHERE id = $1 RETURNING id", {id, database.NowMs()});
    // Not quoted, as it may be a secret given by mistake.
    if (found.empty()) Fail(ErrorKind::kNotFound, "there is no token with that id; ingot token list shows the ids");
    NoteChange(database);
  });
}

std::string HashOfSecret(std::string_view secret) { return Sha256().Add(secret).Finish(); }

std::string NewSecret() { return "ingot_" + RandomHex(24); }

Revisions ReadRevisions(Database& database) {
  const Row lake = database.Query("SELECT tokens_revision, definitions_revision FROM lake", {}).at(0);
  return {lake.Int(0), lake.Int(1)};
}

}  // namespace ingot
