#pragma once

#include <span>
#include <string>

#include "storage/catalog/alerts.h"

// What receivers are sent. `pages_url` is the address of the server's web pages, or empty if it has none.
namespace ingot {

std::string WebhookBody(const Notice& notice, const std::string& pages_url);

// For POST /api/v2/alerts. Firing ones expire there unless they are sent again.
std::string AlertmanagerBody(std::span<const AlertInstance> instances, bool resolves, int64_t now_ms,
                             const std::string& pages_url);

}  // namespace ingot
