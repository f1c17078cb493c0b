// Elasticsearch's bulk API. Each document is a row of a bronze table, with its action as the note in `source`.
#include <absl/container/flat_hash_set.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "engine/sql/names.h"
#include "intake/protocols/json_cursor.h"
#include "intake/protocols/messages.h"

namespace ingot {
namespace {

constexpr std::string_view kElasticRoot = "/elastic";
constexpr std::string_view kBulkEnding = "/_bulk";

// Each has its part in the reply.
constexpr int64_t kBulkItemsMax = 500'000;
constexpr size_t kBulkIndexesMax = 10 * kTablesPerRequestMax;
// As in Elasticsearch.
constexpr size_t kIndexBytesMax = 255;
constexpr size_t kIdBytesMax = 512;

// The index less what shippers add so that Elasticsearch can expire it. Fails with kUsage.
std::string TableOfIndex(std::string index) {
  static const RE2 kDate(
      R"([-_.](?:19|20)\d\d(?:[-_.][0-5]\d|(?:[-_.]?[01]\d[-_.]?[0-3]\d)(?:[-_.]?[0-2]\d)?)(?:-\d{6})?$)", RE2::Latin1);
  static const RE2 kVersionOfBeat(R"(beat-\d+\.\d+\.\d+$)", RE2::Latin1);
  if (index.empty()) Fail(ErrorKind::kUsage, "no index is named, by _index or by the path");
  if (index.size() > kIndexBytesMax) Fail(ErrorKind::kUsage, "an index's name has at most {} bytes", kIndexBytesMax);
  if (index.starts_with('<')) Fail(ErrorKind::kUsage, "an index's name cannot have date math");
  RE2::Replace(&index, kDate, "");
  RE2::Replace(&index, kVersionOfBeat, "beat");
  return ParseName(index);
}

struct BulkError {
  int status;
  std::string_view type;
  std::string reason;

  void AppendTo(std::string& json) const {
    json.append(R"("status":)").append(std::to_string(status)).append(R"(,"error":{"type":")").append(type);
    json += R"(","reason":)";
    AppendJsonString(ToValidUtf8(reason), json);
    json += '}';
  }
};

constexpr std::string_view kIllegalArgument = "illegal_argument_exception";

BulkError BulkErrorOf(const Refusal& refusal) {
  const int status = refusal.http_status;
  std::string_view type = kIllegalArgument;
  if (status == 401 || status == 403) type = "security_exception";
  if (status == 429 || status == 503) type = "es_rejected_execution_exception";
  return {status, type, refusal.message};
}

// Elastic's clients refuse a server whose replies lack the header.
HttpResponse ElasticReply(int status, std::string json) {
  return {status, kJsonType, std::move(json), {{"X-Elastic-Product", "Elasticsearch"}}};
}

HttpResponse ElasticReply(const BulkError& error) {
  std::string json = "{";
  error.AppendTo(json);
  return ElasticReply(error.status, json + "}\n");
}

struct BulkAction {
  std::string_view verb;
  std::string index;
  std::string id;
  std::string note;
  std::optional<BulkError> error;
};

// Goes through the items of a request. What leaves in doubt which lines are actions fails with kInvalid.
class BulkReader {
 public:
  BulkReader(const HttpRequest& request, std::string_view body) : request_(request), rest_(body) {
    // Between them may be an index, and in old clients a type after that.
    const std::string_view path = std::string_view(request.path).substr(kElasticRoot.size() + 1);
    if (path.contains('/')) default_index_ = path.substr(0, path.find('/'));
  }

  bool Next() {
    std::string_view line;
    while (StripBlanks(line).empty()) {
      if (rest_.empty()) return false;
      line = TakeLine().content;
    }
    if (++items_ > kBulkItemsMax)
      Fail(ErrorKind::kLimit, "the request has more than {} items, which is the limit", kBulkItemsMax);
    try {
      is_new_action = line != std::exchange(action_line_, line);
      if (is_new_action) ReadAction(line);
      if (action.verb != "delete" && rest_.empty()) Fail(ErrorKind::kInvalid, "no document follows it");
    } catch (const Error& error) {
      Fail(error.kind(), "line {} is not a valid bulk action: {}", lines_, error.what());
    }
    if (action.verb != "delete") document = TakeLine();
    return true;
  }

  BulkAction action;
  bool is_new_action = true;  // Most are the same as the one before.
  Line document;

 private:
  Line TakeLine() {
    ++lines_;
    const Line line = Line::Split(rest_.substr(0, std::min(rest_.find('\n'), rest_.size()) + 1));
    rest_.remove_prefix(line.bytes().size());
    return line;
  }

  void ReadAction(std::string_view line) {
    static constexpr std::array<std::string_view, 4> kVerbs = {"index", "create", "update", "delete"};
    JsonCursor json(line);
    json.Expect('{', "an object");
    const auto* verb = std::ranges::find(kVerbs, json.String(scratch_, "index or create"));
    if (verb == kVerbs.end()) Fail(ErrorKind::kInvalid, "its key must be index or create");
    action.verb = *verb;
    action.error.reset();
    json.Expect(':', "':'");
    ReadMetadata(json);
    json.Expect('}', "'}'");
    json.ExpectEnd();
    if (action.verb == "update" || action.verb == "delete")
      Refuse(std::format("{} is not supported, as Ingot only appends documents; use index or create", action.verb));
    if (action.id.size() > kIdBytesMax) Refuse(std::format("an _id has at most {} bytes", kIdBytesMax));
    if (!IsValidUtf8(action.note)) Refuse("the action is not UTF-8");
  }

  void ReadMetadata(JsonCursor& json) {
    action.index.clear();
    action.id.clear();
    action.note.assign(R"({"action":")").append(action.verb) += '"';
    bool has_pipeline = false;
    bool has_routing = false;
    json.Members("an object", [&](std::string_view key) {
      const std::string_view value = json.Value();
      if (value == "null") return;
      if (key == "_index") action.index = JsonCursor(value).Text(scratch_);
      if (key == "_id") action.id = JsonCursor(value).Text(scratch_);
      if (key == "if_seq_no")
        Refuse("if_seq_no asks for an update, which is not supported, as Ingot only appends documents");
      has_pipeline |= key == "pipeline";
      has_routing |= key == "routing";
      AppendJsonString(key, action.note += ',');
      action.note.append(":").append(value);
    });
    if (action.index.empty()) NoteDefault("_index", action.index = default_index_);
    for (const auto& [key, value] : request_.query) {
      if ((key == "pipeline" && !has_pipeline) || (key == "routing" && !has_routing))
        NoteDefault(key, Utf8Prefix(value, kIdBytesMax));
    }
    action.note += '}';
  }

  void NoteDefault(std::string_view key, std::string_view value) {
    AppendJsonString(value, action.note.append(",\"").append(key).append("\":"));
  }

  void Refuse(std::string reason) {
    if (!action.error) action.error = {400, kIllegalArgument, std::move(reason)};
  }

  const HttpRequest& request_;
  std::string_view rest_;
  std::string default_index_;
  std::string_view action_line_;
  std::string scratch_;
  int64_t lines_ = 0;
  int64_t items_ = 0;
};

// Whether text such as 2026-03-01T10:00:00.123Z has a fraction of a second.
bool IsFineTime(std::string_view text) {
  const size_t dot = text.find('.');
  if (dot == std::string_view::npos) return false;
  const size_t digit = text.find_first_not_of('0', dot + 1);
  return digit != std::string_view::npos && IsDigit(text[digit]);
}

// Sorts a request's items into those to store and those to refuse, and answers for each.
class BulkCheck {
 public:
  BulkCheck(const HttpRequest& request, RequestBody& body) : request_(request), body_(body), batch_(&body.memory()) {}

  CheckedRequest Run(const TableCheck& check_table) {
    FindPlaces(check_table);
    for (BulkReader items(request_, body_.bytes()); items.Next();) Take(items);
    body_.bytes() = std::move(batch_).Finish();
    CheckedRequest checked = CheckMessages(body_.bytes());
    checked.facts.is_distinctive = is_distinctive_;
    // Fluent Bit looks for the last two keys just so, in a reply that it has cut short.
    answers_.insert(0, std::format(R"({{"took":0,"errors":{},"items":[)", refused_ > 0)) += "]}\n";
    checked.reply = ElasticReply(200, std::move(answers_));
    if (refused_ > 0)
      checked.warning = std::format("refused {} of a bulk request: {}", Count(refused_, "item"), first_reason_);
    return checked;
  }

 private:
  struct Place {
    std::string table;
    std::optional<BulkError> error;
  };

  // Checking a table may create it, so that waits until the request is known to be well formed.
  void FindPlaces(const TableCheck& check_table) {
    constexpr size_t kAnswerBytes = 100;
    size_t answer_bytes = 0;
    for (BulkReader items(request_, body_.bytes()); items.Next();) {
      answer_bytes += kAnswerBytes + std::min(items.action.note.size(), kIndexBytesMax + kIdBytesMax);
      if (items.is_new_action && !items.action.error) places_.try_emplace(items.action.index);
      if (places_.size() > kBulkIndexesMax)
        Fail(ErrorKind::kLimit, "the request names more than {} indexes, which is the limit", kBulkIndexesMax);
    }
    body_.memory().Grow(answer_bytes);
    std::map<std::string, std::optional<BulkError>> tables;
    for (auto& [index, place] : places_) {
      place.error = ErrorOf([&] { tables.try_emplace(place.table = TableOfIndex(index)); });
    }
    if (tables.size() > kTablesPerRequestMax)
      Fail(ErrorKind::kLimit, "the request names more than {} tables, which is the limit", kTablesPerRequestMax);
    for (auto& [table, error] : tables) error = ErrorOf([&] { check_table(table); });
    for (auto& [index, place] : places_) {
      if (!place.error) place.error = tables.at(place.table);
    }
  }

  // A failure that may pass is the whole request's, so that the client sends all again.
  static std::optional<BulkError> ErrorOf(const std::function<void()>& call) {
    try {
      call();
      return std::nullopt;
    } catch (const Error& error) {
      BulkError found = BulkErrorOf(Refusal::Of(error));
      if (found.status != 400 && found.status != 403) throw;
      found.reason = Abbreviate(found.reason, 300);
      return found;
    }
  }

  void Take(const BulkReader& item) {
    const BulkAction& action = item.action;
    if (item.is_new_action) BeginAction(action);
    std::optional<BulkError> error = action.error ? action.error : place_->error;
    if (!error) error = FaultOfDocument(action, item.document.content);
    answers_.append(answers_.empty() ? "" : ",").append(answer_start_);
    if (error) {
      if (refused_++ == 0) first_reason_ = ToValidUtf8(error->reason);
      body_.memory().Grow(error->reason.size());
      error->AppendTo(answers_);
    } else {
      batch_.Add(place_->table, action.note, item.document.content, item.document.ending);
      answers_ += R"("result":"created","status":201)";
    }
    answers_ += "}}";
  }

  void BeginAction(const BulkAction& action) {
    place_ = action.error ? nullptr : &places_.at(action.index);
    const auto echo = [&](std::string_view text, size_t bytes_max) {
      AppendJsonString(action.error || place_->error ? ToValidUtf8(text.substr(0, bytes_max)) : std::string(text),
                       answer_start_);
      answer_start_ += ',';
    };
    answer_start_.assign("{\"").append(action.verb).append(R"(":{"_index":)");
    echo(action.index, kIndexBytesMax);
    if (action.id.empty()) return;
    answer_start_ += R"("_id":)";
    echo(action.id, kIdBytesMax);
  }

  std::optional<BulkError> FaultOfDocument(const BulkAction& action, std::string_view document) {
    bool has_fine_time = false;
    try {
      JsonCursor json(document);
      json.Members("an object", [&](std::string_view key) {
        const std::string_view value = json.Value();
        if (!is_distinctive_ && value.starts_with('"') && std::ranges::contains(kTimeKeys, key))
          has_fine_time |= IsFineTime(value);
      });
      json.ExpectEnd();
    } catch (const Error& error) {
      return BulkError{400, "document_parsing_exception",
                       std::format("the document is not a JSON object: {}", error.what())};
    }
    // `index` with an _id is no such sign, since a document may be set back to what it once was.
    const bool is_created_once = action.verb == "create" && !action.id.empty();
    if (is_created_once && !created_.emplace(place_, action.id).second)
      return BulkError{409, "version_conflict_engine_exception",
                       "this request has already created a document with this _id"};
    is_distinctive_ |= has_fine_time || is_created_once;
    return std::nullopt;
  }

  // The last is rsyslog's.
  static constexpr std::array<std::string_view, 4> kTimeKeys = {"@timestamp", "timestamp", "time", "timegenerated"};

  const HttpRequest& request_;
  RequestBody& body_;
  MessageBatch batch_;
  std::map<std::string, Place> places_;  // By index.
  const Place* place_ = nullptr;
  absl::flat_hash_set<std::pair<const Place*, std::string>> created_;
  std::string answer_start_;  // For the action at hand.
  std::string answers_;
  std::string first_reason_;
  int64_t refused_ = 0;
  bool is_distinctive_ = false;
};

// What a shipper must hear before it sends. Templates, policies and pipelines are said to exist, so that it puts none.
std::optional<std::string> ProbedJson(std::string_view path) {
  if (path.empty() || path == "/") {
    return R"({"name":"ingot","cluster_name":"ingot","cluster_uuid":"ingot","version":{"number":"8.19.0",)"
           R"("build_flavor":"default"},"tagline":"You Know, for Search"})";
  }
  if (path == "/_cluster/health") return R"({"cluster_name":"ingot","status":"green","timed_out":false})";
  if (path == "/_cat/health") return R"([{"cluster":"ingot","status":"green"}])";
  if (path == "/_license") return R"({"license":{"uid":"ingot","type":"basic","mode":"basic","status":"active"}})";
  if (path == "/_xpack") return R"({"features":{"ilm":{"available":false,"enabled":false}}})";
  for (const char* kind :
       {"/_index_template/", "/_template/", "/_ilm/policy/", "/_ingest/pipeline/", "/_data_stream/"}) {
    if (path.starts_with(kind)) return "{}";
  }
  return std::nullopt;
}

class Elastic final : public Protocol {
 public:
  Elastic()
      : Protocol({.tag = 5,
                  .noun = "line",
                  .route = "/elastic/_bulk",
                  .table_kind = TableKind::kBronze,
                  .label = "elastic",
                  .takes_put = true}) {}

  bool TakesPath(std::string_view path) const override { return IsBelowRoot(path) && path.ends_with(kBulkEnding); }

  std::optional<HttpResponse> AnswerProbe(const HttpRequest& request) const override {
    if (!IsBelowRoot(request.path)) return std::nullopt;
    const std::optional<std::string> json = ProbedJson(std::string_view(request.path).substr(kElasticRoot.size()));
    if (json && (request.method == "GET" || request.method == "HEAD")) return ElasticReply(200, *json + "\n");
    return ElasticReply({json ? 400 : 404, kIllegalArgument,
                         "of Elasticsearch's API, Ingot takes only /elastic/_bulk and /elastic/INDEX/_bulk; it has no "
                         "templates, policies or pipelines, and is read with SQL"});
  }

  CheckedRequest Check(const HttpRequest& request, RequestBody& body, const TableCheck& check_table) const override {
    return BulkCheck(request, body).Run(check_table);
  }

  void MakeRows(const StoredRequest& request, RowReceiver& receiver) const override {
    MakeMessageRows(request, receiver);
  }

  HttpResponse Refuse(const HttpRequest& request, const Refusal& refusal) const override {
    HttpResponse response = ElasticReply(BulkErrorOf(refusal));
    if (response.status == 401) response.headers.emplace_back("WWW-Authenticate", R"(Basic realm="ingot")");
    if (response.status != 429 && response.status != 503) return response;
    response.headers.emplace_back("Retry-After", "1");
    // rsyslog, which does not say who it is, drops its batch after any whole reply, and retries after a broken one.
    if (!request.Header("user-agent")) response.stream = [](const auto& /*send*/) { return false; };
    return response;
  }

 private:
  static bool IsBelowRoot(std::string_view path) {
    return path.starts_with(kElasticRoot) && (path.size() == kElasticRoot.size() || path[kElasticRoot.size()] == '/');
  }
};

}  // namespace

const Protocol& ElasticBulk() {
  static const Elastic kProtocol;
  return kProtocol;
}

}  // namespace ingot
