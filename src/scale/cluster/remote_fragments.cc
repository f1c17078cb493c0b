#include "scale/cluster/remote_fragments.h"

#include <nlohmann/json.hpp>

namespace ingot {
namespace {

using nlohmann::json;

constexpr Metric kFragments = {"ingot_fragments_total", "Parts of queries sent to other nodes"};
constexpr Metric kServed = {"ingot_fragments_served_total", "Parts of queries run for other processes"};
constexpr Metric kGatheredBytes = {"ingot_gathered_bytes_total", "Size of the results that other nodes have sent"};

// The coordinator's own time limit ends it before.
constexpr int64_t kFragmentSilenceMs = int64_t{24} * 3'600'000;

// The request is these as JSON on a line, and then the query.
template <typename AnyFragment, typename Visit>
void ForEachField(AnyFragment& fragment, const Visit& visit) {
  visit("parameters", fragment.parameters);
  visit("table_id", fragment.table_id);
  visit("lake_version", fragment.lake_version);
  visit("generation", fragment.state.generation);
  visit("version", fragment.state.version);
  visit("rows", fragment.state.rows);
}

template <typename AnySegment, typename Visit>
void ForEachSegmentField(AnySegment& segment, const Visit& visit) {
  visit("id", segment.id);
  visit("key", segment.object_key);
  visit("rows", segment.rows);
  visit("bytes", segment.bytes);
  visit("checksum", segment.checksum);
  visit("version", segment.version);
  visit("first_version", segment.first_version);
  visit("row_bytes", segment.row_bytes);
  visit("index_bytes", segment.index_bytes);
  visit("index_rules", segment.index_rules);
}

std::string Encode(const Fragment& fragment) {
  json head = {{"segments", json::array()}, {"retractions", EncodeRetractions(*fragment.state.retractions)}};
  ForEachField(fragment, [&](const char* name, const auto& field) { head[name] = field; });
  for (const Segment& segment : fragment.segments) {
    json& sent = head["segments"].emplace_back(json{{"bounds", EncodeBounds(segment.bounds)}});
    ForEachSegmentField(segment, [&](const char* name, const auto& field) { sent[name] = field; });
  }
  return head.dump() + "\n" + fragment.query;
}

Fragment Decode(std::string_view request) {
  const json head = json::parse(request.substr(0, request.find('\n')));
  Fragment fragment = {std::string(request.substr(request.find('\n') + 1))};
  ForEachField(fragment, [&](const char* name, auto& field) { head.at(name).get_to(field); });
  fragment.state.retractions = std::make_shared<const Retractions>(DecodeRetractions(head.at("retractions")));
  for (const json& sent : head.at("segments")) {
    Segment& segment = fragment.segments.emplace_back(Segment{.bounds = DecodeBounds(sent.at("bounds"))});
    ForEachSegmentField(segment, [&](const char* name, auto& field) { sent.at(name).get_to(field); });
  }
  return fragment;
}

}  // namespace

std::optional<std::string> RemoteFragments::Run(const std::string& address, const Fragment& fragment,
                                                Cancellation& cancellation) {
  std::optional<HttpResponse> reply =
      peers_.Call(address, kFragmentRoute, Encode(fragment), kFragmentSilenceMs, &cancellation);
  metrics_.Count(kFragments, {{"outcome", reply ? "ok" : "retried"}});
  if (!reply) return std::nullopt;
  // The query's own error, which any node would meet.
  if (reply->status != 200) throw Error(ErrorKind::kInvalid, json::parse(reply->body).at("message"));
  metrics_.Count(kGatheredBytes, {}, static_cast<double>(reply->body.size()));
  return std::move(reply->body);
}

std::string RemoteFragments::Serve(Engine& engine, std::string_view request) {
  metrics_.Count(kServed);
  return RunFragment(engine, Decode(request));
}

}  // namespace ingot
