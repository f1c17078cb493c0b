#pragma once

#include <memory>
#include <string>

#include "base/core/metrics.h"
#include "scale/cluster/peers.h"
#include "storage/store/disk_cache.h"
#include "storage/store/object_store.h"

namespace ingot {

constexpr auto kPushRoute = "push";
constexpr auto kRangeRoute = "range";

// A store whose segments and indexes are also in the disk cache of the query node that owns them, and are read from
// there. Whatever goes wrong with that, the store behind it answers.
class PlacedStore final : public ObjectStore {
 public:
  PlacedStore(std::unique_ptr<ObjectStore> origin, Peers& peers, Metrics& metrics)
      : origin_(std::move(origin)), peers_(peers), metrics_(metrics) {}

  // For a query node, before it has other threads.
  void KeepCache(const std::filesystem::path& folder, int64_t bytes_max);
  // Drops all other objects from that cache, if there is one.
  void CacheOnly(std::span<const std::string> keys) {
    if (cache_) cache_->KeepOnly(keys);
  }

  // Its ends of the two routes.
  HttpResponse TakePush(const HttpRequest& request);
  HttpResponse ServeRange(const HttpRequest& request) const;

  void PutIfAbsent(const std::string& key, std::string_view body) override;
  std::unique_ptr<ObjectReader> Open(const std::string& key) const override;
  std::string Get(const std::string& key) const override;
  void Delete(const std::string& key) override;
  void DeleteAll(std::span<const std::string> keys) override;
  std::vector<std::string> List(const std::string& folder) const override { return origin_->List(folder); }
  void DeleteLeftovers(const std::string& key, int64_t age_ms) override { origin_->DeleteLeftovers(key, age_ms); }
  std::string UrlOf(const std::string& key) const override { return origin_->UrlOf(key); }
  bool is_remote() const override { return origin_->is_remote(); }
  bool IsFar(const std::string& key) const override { return is_remote() && !(cache_ && cache_->Has(key)); }
  const ObjectStore& origin() const override { return *origin_; }

 private:
  class PeerObject;

  std::string OwnerOf(const std::string& key) const;
  std::unique_ptr<ObjectReader> OpenHere(const std::string& key) const;
  std::unique_ptr<ObjectReader> OpenOrigin(const std::string& key) const;
  void Cache(const std::string& key, std::string_view body) const;

  std::unique_ptr<ObjectStore> origin_;
  Peers& peers_;
  Metrics& metrics_;
  std::unique_ptr<DiskCache> cache_;
};

}  // namespace ingot
