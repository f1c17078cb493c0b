#include "front/server/peer_routes.h"

#include "scale/cluster/remote_tails.h"

namespace ingot {
namespace {

std::string WholeBody(const HttpRequest& request) {
  std::string body;
  request.read_body([&](std::string_view bytes) { body += bytes; });
  return body;
}

}  // namespace

PeerFront::PeerFront(Lake& lake, const ServerOptions& options, QueryFront* queries)
    : lake_(lake), cluster_(*lake.cluster()), queries_(queries) {
  if (queries == nullptr) return;
  if (!options.cache_folder)
    temporary_cache_ = std::filesystem::temp_directory_path() / ("ingot-cache-" + lake.services().ids.Next());
  cluster_.store->KeepCache(options.cache_folder ? *options.cache_folder : *temporary_cache_, options.cache_bytes);
  if (temporary_cache_) std::filesystem::permissions(*temporary_cache_, std::filesystem::perms::owner_all);
}

PeerFront::~PeerFront() {
  std::error_code ignored;
  if (temporary_cache_) std::filesystem::remove_all(*temporary_cache_, ignored);
}

HttpResponse PeerFront::Handle(const HttpRequest& request) {
  cluster_.peers.Admit(request);
  const std::string route = request.path.substr(kPeerRoutes.size());
  if (route == kTailRoute) return ServeTail(lake_.stream_state().nursery, lake_.catalog(), WholeBody(request));
  if (route == kPushRoute) return cluster_.store->TakePush(request);
  if (route == kRangeRoute) return cluster_.store->ServeRange(request);
  if (route != kFragmentRoute || queries_ == nullptr)
    Fail(ErrorKind::kUnavailable, "this node does not serve {}", request.path);
  return queries_->Stream(request, {"application/octet-stream"},
                          [this, body = WholeBody(request)](StreamedWork& work) {
                            Engine engine = lake_.engine().CancelledBy(work.cancellation());
                            work.Write(cluster_.fragments.Serve(engine, body));
                          },
                          {});
}

}  // namespace ingot
