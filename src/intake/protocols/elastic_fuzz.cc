// A byte that chooses the path, and a bulk request. The reply must be JSON, and have a 201 for each row.
#include "intake/protocols/json_cursor.h"
#include "testing/support/fuzzed_protocol.h"

namespace ingot {

void Fuzz(std::string_view input) {
  const HttpRequest request = {.path =
                                   TakeChoice(input, 2) == 0 ? "/elastic/_bulk" : "/elastic/lines-2026.03.01/_bulk"};
  const std::optional<CheckedRequest> checked = FuzzRequest(ElasticBulk(), request, input);
  if (!checked) return;
  Check(IsValidUtf8(checked->reply.body));
  int64_t created = 0;
  JsonCursor reply(checked->reply.body);
  const auto read_answer = [&](std::string_view /*verb*/) {
    reply.Members("an answer",
                  [&](std::string_view key) { created += reply.Value() == "201" && key == "status" ? 1 : 0; });
  };
  reply.Members("a reply", [&](std::string_view key) {
    if (key == "items") return reply.Items("items", [&] { reply.Members("an item", read_answer); });
    reply.Value();
  });
  reply.ExpectEnd();
  Check(created == checked->facts.records);
}

}  // namespace ingot
