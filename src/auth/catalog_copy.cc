#include "auth/catalog_copy.h"

#include "base/error.h"
#include "catalog/definition_rows.h"

namespace ingot {

CatalogCopy::CatalogCopy(std::unique_ptr<Database> database) : database_(std::move(database)) { Read(); }

AccessToken CatalogCopy::TokenWith(std::string_view secret) {
  const std::string hash = HashOfSecret(secret);
  const std::scoped_lock lock(mutex_);
  Refresh();
  const auto found = tokens_.find(hash);
  if (found == tokens_.end()) Fail(ErrorKind::kUnknownCaller, "the token is not one of this lake's");
  if (found->second.revoked_ms) Fail(ErrorKind::kUnknownCaller, "the token has been revoked");
  return found->second;
}

std::shared_ptr<const Definitions> CatalogCopy::definitions() {
  const std::scoped_lock lock(mutex_);
  Refresh();
  return definitions_;
}

void CatalogCopy::Read() {
  database_->Transaction(Access::kRead, [&] {
    const Row revisions = database_->Query("SELECT tokens_revision, definitions_revision FROM lake", {}).at(0);
    if (revisions.Int(0) != tokens_revision_) {
      const std::vector<AccessToken> tokens = ListTokens(*database_);
      tokens_.clear();
      for (const AccessToken& token : tokens) tokens_[token.secret_hash] = token;
      tokens_revision_ = revisions.Int(0);
    }
    if (!definitions_ || definitions_->revision != revisions.Int(1)) {
      definitions_ = std::make_shared<const Definitions>(ReadDefinitions(*database_));
    }
  });
}

void CatalogCopy::Refresh() {
  try {
    Read();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The roles that cannot do without the catalog report its trouble.
  }
}

}  // namespace ingot
