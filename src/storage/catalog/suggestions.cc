#include "storage/catalog/suggestions.h"

#include <utility>

namespace ingot {
namespace {

thread_local const LimitedSuggestions* limit_of_thread = nullptr;

}  // namespace

LimitedSuggestions::LimitedSuggestions(std::function<bool(std::string_view)> may_suggest)
    : may_suggest_(std::move(may_suggest)), outer_(std::exchange(limit_of_thread, this)) {}

LimitedSuggestions::~LimitedSuggestions() { limit_of_thread = outer_; }

bool LimitedSuggestions::Allow(std::string_view name) {
  return limit_of_thread == nullptr || limit_of_thread->may_suggest_(name);
}

}  // namespace ingot
