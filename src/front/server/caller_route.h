#pragma once

#include "front/server/gate.h"

namespace ingot {

// GET /api/v1/caller: what the caller may do, and where the lake is. It also answers a caller who is not admitted.
HttpResponse DescribeCaller(Gate& gate, const ServerOptions& options, const HttpRequest& request);

}  // namespace ingot
