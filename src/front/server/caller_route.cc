#include "front/server/caller_route.h"

#include "engine/formats/json_text.h"
#include "intake/protocols/refusal.h"
#include "storage/store/bucket.h"

namespace ingot {

HttpResponse DescribeCaller(Gate& gate, const ServerOptions& options, const HttpRequest& request) {
  std::optional<AccessToken> token;
  try {
    token = gate.Admit(request);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnknownCaller) throw;
  }
  const auto tables = token.and_then(&AccessToken::Confinement);
  const bool sees_whole_lake = token && token->scope != TokenScope::kIngest && !tables;
  std::optional<std::string> lake;
  if (sees_whole_lake || gate.IsFromOwner(request)) {
    const std::string& objects = options.lake.objects;
    lake = IsBucketUrl(objects) ? objects : std::filesystem::absolute(objects).lexically_normal().string();
  }
  // The catalog's URL may hold a password, so it is never told.
  const JsonObject caller =
      JsonObject()
          .Raw("scope", token ? JsonOfText(kScopeNames.at(std::to_underlying(token->scope))) : "null")
          .Raw("tables", tables ? JsonOfTexts(*tables) : "null")
          .Text("lake", lake)
          .Flag("needs_catalog", lake && options.lake.catalog);
  return {200, kJsonType, caller.json() + "\n"};
}

}  // namespace ingot
