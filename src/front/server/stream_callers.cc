#include "front/server/stream_callers.h"

#include "base/core/text.h"
#include "storage/catalog/query_log.h"

namespace ingot {
namespace {

constexpr size_t kNamedCallersMax = 100;
constexpr size_t kUnstoredStreamsMax = 1000;

}  // namespace

void StreamCallers::BeginStream(const std::string& tid) {
  const std::scoped_lock lock(mutex_);
  tid_ = tid;
  callers_.clear();
}

void StreamCallers::Note(const std::string& caller) {
  const std::scoped_lock lock(mutex_);
  if (callers_.contains(caller) || !callers_.insert(callers_.size() < kNamedCallersMax ? caller : "others").second)
    return;
  unstored_[tid_] = Join(callers_, ", ");
  if (unstored_.size() > kUnstoredStreamsMax) unstored_.erase(unstored_.begin());
}

void StreamCallers::Flush() {
  const std::scoped_lock storing(storing_);
  std::unique_lock lock(mutex_);
  for (const std::map<std::string, std::string> all = unstored_; const auto& [tid, callers] : all) {
    lock.unlock();
    SetCallerOfStream(database_, tid, callers);
    lock.lock();
    if (const auto now = unstored_.find(tid); now != unstored_.end() && now->second == callers) unstored_.erase(now);
  }
}

}  // namespace ingot
